"""Keep the store in one SQLite file.

apsw brings its own SQLite. Versions up to 3.51.2 can corrupt a store when one connection
checkpoints while another commits, which is what a crawl does all the time.
"""

import hashlib
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

import apsw
import filelock

from marshal_crawl.errors import BadInput, StoreError
from marshal_crawl.store.db import migrations
from marshal_crawl.store.db.database import (
    RESUME_ADVICE,
    Database,
    Disconnected,
    Lock,
    Parameters,
    pause_after,
)
from marshal_crawl.store.db.schema import CURRENT_FORMAT
from marshal_crawl.store.db.views import SQLITE

APPLICATION_ID = int.from_bytes(b"MRSH")
_COMMITS_BETWEEN_CHECKPOINTS = 3
_SECONDS_BETWEEN_CHECKPOINTS = 0.1
_PAGES_RELEASED_AT_ONCE = 2000
_SUGGESTED_CACHE_OFFSET, _SUGGESTED_CACHE_BLOCKS = 48, 16_384
# Of read-only stores of an older format, by their path and time. They last as long as the process.
_upgraded_copies: dict[tuple[Path, int], TemporaryDirectory[str]] = {}
_COPYING = threading.Lock()
_BUGS = (apsw.ConstraintError, apsw.BindingsError, apsw.MisuseError, apsw.ThreadingViolationError)
# What SQLite says when it cannot make the files that it keeps beside the store.
_UNWRITABLE = (apsw.ReadOnlyError, apsw.CantOpenError, apsw.FullError, apsw.IOError)


class FileLock(Lock):
    """A lock of the system's own, so that it dies with its owner."""

    def __init__(self, store: Path, name: str) -> None:
        folder = store.with_name(store.name + "-locks")
        self._path = folder / hashlib.sha256(name.encode()).hexdigest()[:32]
        self._lock = filelock.FileLock(self._path, thread_local=False)

    def try_acquire(self) -> bool:
        try:
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            return False
        except OSError as error:
            raise StoreError(f"Cannot lock {self._path}: {error.strerror}.") from error
        return True

    def release(self) -> None:
        self._lock.release()

    def is_taken(self) -> bool:
        # Nobody works on a store that cannot be written, and reading it must not fail.
        return os.access(self._path.parent, os.W_OK) and super().is_taken()


class Checkpointer:
    """Copies the write-ahead log into the file on another core, while a crawl goes on.

    SQLite's own checkpoint still comes when the log is full, and then finds little left to do.
    """

    def __init__(self, path: Path) -> None:
        self._path = str(path)
        self._commits = 0
        self._not_before = 0.0
        self._thread: threading.Thread | None = None

    def after_commit(self) -> None:
        self._commits += 1
        if self._commits < _COMMITS_BETWEEN_CHECKPOINTS or monotonic() < self._not_before:
            return
        if self._thread is None or not self._thread.is_alive():
            self._commits, self._not_before = 0, monotonic() + _SECONDS_BETWEEN_CHECKPOINTS
            self._thread = threading.Thread(target=self._checkpoint, daemon=True)
            self._thread.start()

    def wait(self) -> None:
        if self._thread is not None:
            self._thread.join()

    def _checkpoint(self) -> None:
        # The log keeps everything, and the writer meets and reports any lasting trouble.
        flags = apsw.SQLITE_OPEN_READWRITE
        with suppress(apsw.Error), closing(apsw.Connection(self._path, flags)) as db:
            db.pragma("wal_checkpoint", "PASSIVE")


class BusyHandler:
    """Waits for another connection's lock. SQLite's own wait would not notice a signal."""

    def __init__(self) -> None:
        self.waits = True
        self._since = 0.0

    def __call__(self, attempt: int) -> bool:
        if not attempt:
            self._since = monotonic()
        pause = pause_after(self._since) if self.waits else None
        time.sleep(pause or 0)
        return pause is not None


class Sqlite(Database):
    clock = "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.path = path.resolve()
        self.location = str(self.path)
        self.in_transaction = False
        self._log = Path(f"{self.path}-wal")
        self._checkpointer = Checkpointer(self.path)
        self._busy_handler = BusyHandler()
        try:
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                os.close(os.open(self.path, os.O_CREAT, 0o600))
            self._file = self.path.stat()
            self._connect()
        except (OSError, apsw.CantOpenError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise StoreError(f"Cannot open the store {path}: {cause}.") from error
        except apsw.Error as error:
            raise self._explain(error) from error
        try:
            self._prepare()
        except BaseException:
            self._connection.close()
            raise

    def query(self, sql: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except apsw.Error as error:
            raise self._explain(error) from error

    def execute(self, sql: str, parameters: Parameters = ()) -> int:
        self.query(sql, parameters)
        return self._connection.changes()

    def execute_many(self, sql: str, rows: Iterable[Parameters]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except apsw.Error as error:
            raise self._explain(error) from error

    @contextmanager
    def transaction(self, *, wait: bool = True) -> Iterator[None]:
        if self.in_transaction:
            yield
            return
        self.require_in_place()
        self._busy_handler.waits = wait
        try:
            # A deferred transaction that turns into a write does not wait for another writer.
            self.query("BEGIN IMMEDIATE")
            self.in_transaction = True
            yield
            self.query("COMMIT")
        finally:
            self._busy_handler.waits, self.in_transaction = True, False
            self._roll_back()
        self._checkpointer.after_commit()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Let reads see one moment, and hold up no writer."""
        self.query("BEGIN")
        try:
            yield
        finally:
            self._roll_back()

    def stream(self, sql: str) -> Iterator[tuple[Any, ...]]:
        try:
            yield from self._connection.execute(sql)
        except apsw.Error as error:
            raise self._explain(error) from error

    def back_up(self, target: Path) -> None:
        """Copy the store as it is at one moment into a new file, while others go on writing."""
        # SQLite would apply the log of an earlier store to the copy.
        if taken := [name for name in (target, f"{target}-wal") if os.path.lexists(name)]:
            raise BadInput(f"{taken[0]} exists, and was left as it is. Name a new file.")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as folder:
                partial = Path(folder, target.name)
                partial.touch(0o600)
                with (
                    closing(apsw.Connection(str(partial))) as copy,
                    copy.backup("main", self._connection, "main") as backup,
                ):
                    backup.step()
                partial.replace(target)
        except (OSError, apsw.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise StoreError(f"Cannot copy {self.name} to {target}: {cause}.") from error

    def require_in_place(self) -> None:
        with suppress(FileNotFoundError):
            if os.path.samestat(self._file, self.path.stat()):
                return
        # A moved file gets all that is its own, and a new one must not find our log beside it.
        self._busy_handler.waits = False
        with suppress(apsw.Error):
            self._connection.pragma("wal_checkpoint", "TRUNCATE")
        raise Disconnected(
            f"The store {self.name} was deleted, moved or replaced while it was in use. "
            "Start the command again to work with what is there now."
        )

    def new_ids(self, table: str, count: int) -> Sequence[int]:
        first = (self.scalar(f"SELECT max(id) FROM {table}") or 0) + 1
        return range(first, first + count)

    def lock(self, name: str, *, guards: bool = True) -> Lock:
        return FileLock(self.path, name)

    def close(self) -> None:
        self._checkpointer.wait()
        self._connection.close()

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.path.parent).free

    def size_bytes(self) -> int:
        return int(
            self.scalar("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        )

    def release_space(self) -> Iterator[Callable[[], object]]:
        for _ in range(0, self.scalar("PRAGMA freelist_count"), _PAGES_RELEASED_AT_ONCE):
            yield lambda: self.query(f"PRAGMA incremental_vacuum({_PAGES_RELEASED_AT_ONCE})")
        # The file shrinks when the log is copied into it.
        self.query("PRAGMA wal_checkpoint(PASSIVE)")

    def _connect(self) -> None:
        try:
            self._connection = self._opened("")
        except _UNWRITABLE:
            if self._log.exists() and self._log.stat().st_size:
                raise
            # With an empty log the file is the whole store, and can be read where it lies.
            self._connection = self._opened("?immutable=1")

    def _opened(self, parameters: str, path: Path | None = None) -> apsw.Connection:
        flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
        address = (path or self.path).as_uri() + parameters
        connection = apsw.Connection(address, flags, statementcachesize=256)
        connection.set_busy_handler(self._busy_handler)
        try:
            connection.pragma("schema_version")
        except BaseException:
            connection.close()
            raise
        return connection

    def _roll_back(self) -> None:
        # After some errors, SQLite has done it already.
        if self._connection.in_transaction:
            self.query("ROLLBACK")

    def _read_upgraded_copy(self) -> None:
        """Read a migrated copy in place of a store that cannot be written to."""
        with _COPYING:
            if (version := (self.path, self._file.st_mtime_ns)) not in _upgraded_copies:
                folder = TemporaryDirectory(prefix="marshal-")
                self.back_up(Path(folder.name, self.path.name))
                Sqlite(Path(folder.name, self.path.name)).close()
                _upgraded_copies[version] = folder
        self._connection.close()
        self._connection = self._opened(
            "?immutable=1", Path(_upgraded_copies[version].name, self.path.name)
        )

    def _prepare(self) -> None:
        if self._connection.readonly("main") and 0 < self._version() < CURRENT_FORMAT:
            self._read_upgraded_copy()
        if self._version() < CURRENT_FORMAT:
            # Smaller blocks write less, but stay half empty where a body has been packed.
            self.execute("PRAGMA page_size = 8192")
            # Lets pruning give space back without a copy of the whole file.
            self.execute("PRAGMA auto_vacuum = INCREMENTAL")
            with self.transaction():
                # Another process may have got here first.
                migrations.migrate(self, self._version(), SQLITE)
                self.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self.execute(f"PRAGMA user_version = {CURRENT_FORMAT}")
            self._suggest_cache_size()
        if not self._connection.readonly("main"):
            self._use_write_ahead_log()
        self.execute("PRAGMA synchronous = NORMAL")
        self.execute("PRAGMA wal_autocheckpoint = 8000")
        self.execute("PRAGMA journal_size_limit = 67108864")
        self.execute("PRAGMA cache_size = -16384")

    def _suggest_cache_size(self) -> None:
        """Ask SQL clients, in the file's header, for a cache that holds the index of URLs.

        apsw is built without the pragma that sets this field, `default_cache_size`.
        """
        self.query("PRAGMA wal_checkpoint(PASSIVE)")
        flags = [apsw.SQLITE_OPEN_MAIN_DB | apsw.SQLITE_OPEN_READWRITE, 0]
        with self.transaction():
            # Closing a file that SQLite has not opened would drop this process's locks on it.
            file = apsw.VFSFile("", str(self.path), flags)
            try:
                file.xWrite(_SUGGESTED_CACHE_BLOCKS.to_bytes(4), _SUGGESTED_CACHE_OFFSET)
            finally:
                file.xClose()
        # Else the next commit would write back the header as it was.
        self._connection.release_memory()

    def _version(self) -> int:
        """Return the format, or 0 for an empty file. Refuse what is not ours to change."""
        [(application, version, objects)] = self.query(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        if application != APPLICATION_ID and (application or version or objects):
            raise self._not_ours()
        migrations.refuse_newer(self, version)
        return int(version)

    def _use_write_ahead_log(self) -> None:
        # This one statement does not wait for other connections by itself.
        since = monotonic()
        while True:
            try:
                self._connection.pragma("journal_mode", "WAL")
                return
            except apsw.Error as error:
                if not isinstance(error, apsw.BusyError) or (pause := pause_after(since)) is None:
                    raise self._explain(error) from error
                time.sleep(pause)

    def _not_ours(self) -> BadInput:
        return BadInput(
            f"{self.name} is not a marshal_crawl store, and was left as it is. "
            "Name another file with --store or MARSHAL_STORE."
        )

    def _explain(self, error: apsw.Error) -> Exception:
        if isinstance(error, _BUGS):
            return type(error)(*error.args)
        if isinstance(error, apsw.NotADBError):
            return self._not_ours()
        if isinstance(error, apsw.BusyError):
            return self._busy()
        if isinstance(error, apsw.ReadOnlyError):
            cause = "it is read-only, or its disk is full"
            return StoreError(f"Cannot write to the store {self.name}: {cause}. {RESUME_ADVICE}")
        return StoreError(f"The store {self.name} failed: {error}. {RESUME_ADVICE}")
