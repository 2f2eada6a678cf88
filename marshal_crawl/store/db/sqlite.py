"""Keep the store in one SQLite file.

SQLite's own checkpoint still comes when the log is full, and then finds little left to do.
"""

import hashlib
import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any

import filelock

from marshal_crawl.errors import BadInput, StoreError
from marshal_crawl.store.db import migrations
from marshal_crawl.store.db.database import RESUME_ADVICE, Database, Lock, Parameters
from marshal_crawl.store.db.views import SQLITE

_COMMITS_BETWEEN = 3
_SECONDS_BETWEEN = 0.1
APPLICATION_ID = int.from_bytes(b"MRSH")
_BUSY_SECONDS = 120
_PAGES_RELEASED_AT_ONCE = 2000
_BUGS = (sqlite3.IntegrityError, sqlite3.ProgrammingError)


class FileLock(Lock):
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


class Checkpointer:
    def __init__(self, path: Path) -> None:
        self._address = f"{path.as_uri()}?mode=rw"
        self._commits = 0
        self._not_before = 0.0
        self._thread: threading.Thread | None = None

    def after_commit(self) -> None:
        self._commits += 1
        if self._commits < _COMMITS_BETWEEN or monotonic() < self._not_before:
            return
        if self._thread is None or not self._thread.is_alive():
            self._commits, self._not_before = 0, monotonic() + _SECONDS_BETWEEN
            self._thread = threading.Thread(target=self._checkpoint, daemon=True)
            self._thread.start()

    def wait(self) -> None:
        if self._thread is not None:
            self._thread.join()

    def _checkpoint(self) -> None:
        # The log keeps everything, and the writer meets and reports any lasting trouble.
        with suppress(sqlite3.Error), closing(sqlite3.connect(self._address, uri=True)) as db:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)")


class Sqlite(Database):
    clock = "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.path = path.resolve()
        self.location = str(self.path)
        self._checkpointer = Checkpointer(self.path)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
            self._connection = sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise StoreError(f"Cannot open the store {path}: {cause}.") from error
        try:
            self._prepare()
        except BaseException:
            self._connection.close()
            raise

    def query(self, sql: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def execute(self, sql: str, parameters: Parameters = ()) -> int:
        try:
            return self._connection.execute(sql, parameters).rowcount
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def execute_many(self, sql: str, rows: Iterable[Parameters]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        # A deferred transaction that turns into a write does not wait for another writer.
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        finally:
            self._connection.rollback()
        self._checkpointer.after_commit()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads see one moment, and hold up no writer."""
        self.execute("BEGIN")
        try:
            yield
        finally:
            self._connection.rollback()

    def stream(self, sql: str) -> Iterator[tuple[Any, ...]]:
        try:
            yield from self._connection.execute(sql)
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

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

    def release_space(self) -> Iterator[None]:
        for _ in range(0, self.scalar("PRAGMA freelist_count"), _PAGES_RELEASED_AT_ONCE):
            try:
                # `execute` would take one step of it, which releases one page.
                self._connection.executescript(
                    f"BEGIN IMMEDIATE; PRAGMA incremental_vacuum({_PAGES_RELEASED_AT_ONCE}); COMMIT"
                )
            except sqlite3.DatabaseError as error:
                self._connection.rollback()
                raise self._explain(error) from error
            yield
        # The file shrinks when the log is copied into it.
        self.query("PRAGMA wal_checkpoint(PASSIVE)")

    def _prepare(self) -> None:
        if self._version() < migrations.current_version():
            # Smaller blocks write less, but stay half empty where a body has been packed.
            self.execute("PRAGMA page_size = 8192")
            # Lets pruning give space back without a copy of the whole file.
            self.execute("PRAGMA auto_vacuum = INCREMENTAL")
            with self.transaction():
                # Another process may have got here first.
                migrations.migrate(self, self._version(), SQLITE)
                self.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self.execute(f"PRAGMA user_version = {migrations.current_version()}")
        self._use_write_ahead_log()
        self.execute("PRAGMA synchronous = NORMAL")
        self.execute("PRAGMA wal_autocheckpoint = 8000")
        self.execute("PRAGMA journal_size_limit = 67108864")
        self.execute("PRAGMA cache_size = -16384")

    def _version(self) -> int:
        """0 for an empty file. Anything that is not ours to change is refused."""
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
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise self._explain(error) from error
                time.sleep(0.02)

    def _not_ours(self) -> BadInput:
        return BadInput(
            f"{self.name} is not a marshal_crawl store, and was left as it is. "
            "Name another file with --store or MARSHAL_STORE."
        )

    def _explain(self, error: sqlite3.DatabaseError) -> Exception:
        if isinstance(error, _BUGS):
            return type(error)(*error.args)
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            return self._not_ours()
        return StoreError(f"The store {self.name} failed: {error}. {RESUME_ADVICE}")
