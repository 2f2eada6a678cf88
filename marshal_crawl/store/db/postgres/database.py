"""Keep the store in PostgreSQL.

Transactions of one scope, such as a site, take turns as in SQLite; those of different scopes run
at once. Rows whose ids serve as cursors are sent together with the COMMIT, under one more lock. The
server does all that without waiting for the client, so a frozen client holds up no other scope.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any, TypeVar

import psycopg

from marshal_crawl.errors import StoreError
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.db.database import (
    RESUME_ADVICE,
    WHOLE_STORE,
    ConnectionLost,
    Database,
    Deadlock,
    Disconnected,
    Lock,
    Parameters,
    write_scope,
)
from marshal_crawl.store.db.postgres.address import Address, cause_of
from marshal_crawl.store.db.postgres.bulk import Bulk, Call, storable, translated
from marshal_crawl.store.db.postgres.schema import prepare

# Whoever only looks whether a lock is held takes it for a moment.
_ATTEMPTS, _PAUSE_SECONDS = 20, 0.05
# After a restart of the server, those who held a lock have so long to take it again.
_GRACE_SECONDS = 3
# Stores in different schemas of one database do not share their locks.
KEY = "hashtextextended(current_schema(), {})"
_ACQUIRE = f"SELECT pg_try_advisory_lock({KEY.format('?')})"
_RELEASE = f"SELECT pg_advisory_unlock({KEY.format('?')})"
Ask = Callable[[str, tuple[int]], bool]
_SECONDS_BETWEEN = 0.2
_OUTGROWN = """SELECT CAST(CAST(oid AS regclass) AS text) FROM pg_class
    WHERE relkind = 'r'
        AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
        AND pg_relation_size(oid) / 8192 > 6 * relpages + 1"""
logger = logging.getLogger(__name__)
T = TypeVar("T")
_RECONNECT_PAUSE = 0.1
_STORE_KEY = KEY.format(0)
_IN_COMMIT_ORDER = f"SELECT pg_advisory_xact_lock({KEY.format(1)})"
# How long the event loop may stand still for a row that another transaction has written.
_ROW_PATIENCE = "SET LOCAL lock_timeout = '250ms'"


class Locks:
    """The locks of one connection, since the server would let it take one twice."""

    def __init__(self, ask: Ask) -> None:
        self.ask = ask
        self.held: dict[int, AdvisoryLock] = {}
        self.yields_until = 0.0

    def regain(self, ask: Ask) -> bool:
        """Take the locks again on a new connection. False if another has one that guards work."""
        self.yields_until = time.monotonic() + _GRACE_SECONDS
        for key, lock in list(self.held.items()):
            for _ in range(_ATTEMPTS):
                if ask(_ACQUIRE, (key,)):
                    break
                time.sleep(_PAUSE_SECONDS)
            else:
                del self.held[key]
                if lock.guards:
                    return False
        return True


class AdvisoryLock(Lock):
    def __init__(self, locks: Locks, name: str, guards: bool) -> None:
        self.guards = guards
        self._locks = locks
        self._key = key_of(name)

    def try_acquire(self) -> bool:
        locks = self._locks
        if self._key not in locks.held and locks.ask(_ACQUIRE, (self._key,)):
            locks.held[self._key] = self
            if self.guards and time.monotonic() < locks.yields_until:
                self.release()
        return locks.held.get(self._key) is self

    def release(self) -> None:
        if self._locks.held.get(self._key) is self:
            del self._locks.held[self._key]
            # A connection that cannot be reached holds no lock.
            with suppress(StoreError):
                self._locks.ask(_RELEASE, (self._key,))


class Statistics:
    """Keeps the planner informed while tables grow.

    Autovacuum looks once a minute. By then a harvest has stored a hundred thousand rows by plans
    that were made for empty tables, and that take longer with each row.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._not_before = 0.0

    def before_commit(self) -> None:
        if monotonic() > self._not_before:
            if tables := [name for (name,) in self._db.query(_OUTGROWN)]:
                self._db.execute("SET LOCAL default_statistics_target = 3")
                self._db.execute(f"ANALYZE (SKIP_LOCKED) {', '.join(tables)}")
            self._not_before = monotonic() + _SECONDS_BETWEEN


class Postgres(Database):
    skip_locked = "FOR UPDATE SKIP LOCKED"
    clock = "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)"
    is_networked = True

    def __init__(self, url: str, create: bool) -> None:
        self.location = url
        self.address = Address(url)
        self.name = self.address.name
        self.in_transaction = False
        self._locks = Locks(self.scalar)
        self._statistics = Statistics(self)
        self._last_calls: list[Call] = []
        # A second connection, outside any transaction. It is made when it is needed.
        self._apart: Bulk | None = None
        self._lasting_failure: str | None = None
        try:
            self._connect()
        except psycopg.Error as error:
            raise StoreError(f"Cannot open the store {self.name}: {cause_of(error)}.") from None
        try:
            prepare(self, create)
        except BaseException:
            self.close()
            raise

    def query(self, sql: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
        return self._call(lambda: self._send(sql, parameters).fetchall())

    def execute(self, sql: str, parameters: Parameters = ()) -> int:
        return self.retry_transaction(
            lambda: self._call(lambda: self._send(sql, parameters).rowcount)
        )

    def execute_many(self, sql: str, rows: Iterable[Parameters]) -> None:
        repeatable = rows if self.in_transaction else list(rows)
        self.retry_transaction(lambda: self._call(lambda: self._bulk.run(sql, repeatable)))

    def execute_last(self, sql: str, rows: Iterable[Parameters]) -> None:
        with self.transaction():
            self._last_calls += self._call(lambda: list(self._bulk.calls(sql, rows)))

    def execute_apart(self, sql: str, rows: Iterable[Parameters]) -> None:
        def send() -> None:
            try:
                if self._apart is None:
                    self._apart = Bulk(connection := self.address.connect())
                    # The commit that needs these rows comes later in the log, and syncs them too.
                    connection.execute("SET synchronous_commit = off")
                self._apart.run(sql, rows)
            except psycopg.OperationalError as error:
                self._close_apart()
                raise ConnectionLost(self._failure(error)) from None

        self._call(send)

    def run_script(self, script: str) -> None:
        """Run statements in PostgreSQL's own words."""
        self._call(lambda: self._connection.execute(script))

    def load(self, columns: str, types: Sequence[int], rows: Iterable[Parameters]) -> int:
        """COPY into `table (column, ...)`, inside a transaction. Returns how many rows came."""

        def send() -> int:
            cursor = self._connection.cursor()
            with cursor.copy(f"COPY {columns} FROM STDIN (FORMAT BINARY)") as copy:
                copy.set_types(types)
                for row in rows:
                    copy.write_row(storable(row))
            return cursor.rowcount

        return self._call(send)

    @contextmanager
    def transaction(self, *, wait: bool = True) -> Iterator[None]:
        if self.in_transaction:
            yield
            return
        try:
            self._call(lambda: self._begin(wait))
            self.in_transaction = True
            yield
            self._statistics.before_commit()
            self._call(self._commit)
        except BaseException:
            self._bulk.forget()
            with suppress(psycopg.OperationalError):
                self._connection.rollback()
            raise
        finally:
            self.in_transaction, self._last_calls = False, []

    def new_ids(self, table: str, count: int) -> Sequence[int]:
        sql = f"""SELECT nextval(name) FROM generate_series(1, CAST(? AS INTEGER)),
            CAST(pg_get_serial_sequence('{table}', 'id') AS regclass) AS name"""
        return [new_id for (new_id,) in self.query(sql, (count,))]

    def lock(self, name: str, *, guards: bool = True) -> Lock:
        return AdvisoryLock(self._locks, name, guards)

    def close(self) -> None:
        self._lasting_failure = f"The store {self.name} is closed."
        self._connection.close()
        self._close_apart()

    def _close_apart(self) -> None:
        if self._apart:
            self._apart.close()
        self._apart = None

    def _failure(self, error: psycopg.Error) -> str:
        return f"The store {self.name} failed: {cause_of(error)}. {RESUME_ADVICE}"

    def _connect(self) -> None:
        self._close_apart()
        self._connection = self.address.connect()
        self._bulk = Bulk(self._connection)

    def _send(self, sql: str, parameters: Parameters) -> psycopg.Cursor[Any]:
        return self._connection.execute(translated(sql), storable(parameters) or None, binary=True)

    def _begin(self, wait: bool) -> None:
        scope = write_scope.get()
        lock = "pg_advisory_xact_lock" if wait else "pg_try_advisory_xact_lock"
        locks = [f"{lock}_shared({_STORE_KEY})", f"{lock}({KEY.format(key_of(f'scope {scope}'))})"]
        taking = ", ".join([f"{lock}({_STORE_KEY})"] if scope == WHOLE_STORE else locks)
        cursor = self._connection.execute(
            f"BEGIN; {'' if wait else _ROW_PATIENCE}; SELECT {taking}"
        )
        if not wait and not all(cursor.set_result(-1).fetchall()[0]):
            raise self._busy()

    def _commit(self) -> None:
        if self._last_calls:
            with self._connection.pipeline():
                self._connection.execute(_IN_COMMIT_ORDER)
                for call in self._last_calls:
                    self._connection.execute(*call)
                self._connection.execute("COMMIT")
        # After a failed statement, COMMIT rolls back and reports no error.
        elif self._connection.execute("COMMIT").statusmessage != "COMMIT":
            raise StoreError(f"The store {self.name} refused a transaction. {RESUME_ADVICE}")

    def _call(self, action: Callable[[], T]) -> T:
        """Talk to the server. Outside a transaction, a lost connection is made anew."""
        while not self._lasting_failure:
            try:
                return action()
            except psycopg.errors.LockNotAvailable:
                raise self._busy() from None
            except psycopg.errors.DeadlockDetected:
                raise self._busy(Deadlock) from None
            except psycopg.Error as error:
                if not self._connection.closed:
                    raise StoreError(self._failure(error)) from None
                if self.in_transaction:
                    raise ConnectionLost(self._failure(error)) from None
            self._reconnect()
        raise Disconnected(self._lasting_failure)

    def _reconnect(self) -> None:
        logger.warning("The connection to %s is lost; connecting again.", self.name)
        deadline = time.monotonic() + limits().reconnect_seconds
        while True:
            try:
                self._connect()
                return self._regain_locks()
            except psycopg.OperationalError as error:
                if time.monotonic() > deadline:
                    gone = f"The store {self.name} does not come back: {cause_of(error)}"
                    raise StoreError(
                        f"{limit_exceeded('reconnect_seconds', gone)}. {RESUME_ADVICE}"
                    ) from None
            time.sleep(_RECONNECT_PAUSE)

    def _regain_locks(self) -> None:
        if not self._locks.regain(lambda *asked: self._send(*asked).fetchall()[0][0]):
            self._connection.close()
            self._lasting_failure = (
                f"Another process took over this one's work while {self.name} was out of reach."
            )
