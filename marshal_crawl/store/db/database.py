"""Define what the store asks of a database. SQL is written once, with `?` parameters.

Code on the event loop writes through `await db.write(work)`, which waits for other writers
without blocking. Commands and threads with nothing else to do may use `db.transaction()`.
"""

import asyncio
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from time import monotonic
from typing import Any, Self, TypeVar

from marshal_crawl.errors import StoreError

T = TypeVar("T")
Parameters = Sequence[Any]
_PARAMETERS_AT_ONCE = 500
_LOCK_POLL_SECONDS = 0.1
_BUSY_SECONDS = 120
_BUSY_SECONDS_WHEN_STOPPING = 1
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.05
_ATTEMPTS = 6
RESUME_ADVICE = "What was stored is kept; the same command carries on once this is put right."
# The scope of a transaction that may touch any row, as pruning does.
WHOLE_STORE = "*"
write_scope = ContextVar("write_scope", default="")
_waits_end_at = math.inf
_background: set[asyncio.Task[None]] = set()


@contextmanager
def writing_to(scope: str) -> Iterator[None]:
    """Name what this task's transactions are about, such as a site or a theme.

    Those of one scope take turns, so what one has read of its scope stays true until it ends. On
    PostgreSQL, those of different scopes run at once.
    """
    outer = write_scope.get()
    write_scope.set(scope)
    try:
        yield
    finally:
        write_scope.set(outer)


def cut_waits_short() -> None:
    """Make all who wait for another writer give up soon, since the process is told to stop."""
    global _waits_end_at
    _waits_end_at = min(_waits_end_at, monotonic() + _BUSY_SECONDS_WHEN_STOPPING)


def pause_after(waiting_since: float) -> float | None:
    """Return how long to pause before asking for the write lock again, or None to give up."""
    now = monotonic()
    if now > min(waiting_since + _BUSY_SECONDS, _waits_end_at):
        return None
    return min(max((now - waiting_since) / 8, _SHORTEST_PAUSE), _LONGEST_PAUSE)


class Busy(StoreError):
    """Another writer is in the way. The transaction has had no effect."""


class Deadlock(Busy):
    """Two transactions waited for each other's rows, and this one gave way."""


class ConnectionLost(StoreError):
    """The connection broke in a transaction, which may or may not have been committed."""


class Disconnected(StoreError):
    """This connection has lost its store for good, and must write no more."""


class Lock(ABC):
    """A lock that is held across processes, and released by its owner's death."""

    @abstractmethod
    def try_acquire(self) -> bool: ...

    @abstractmethod
    def release(self) -> None: ...

    async def acquire(self) -> None:
        while not self.try_acquire():
            await asyncio.sleep(_LOCK_POLL_SECONDS)

    def is_taken(self) -> bool:
        """Tell whether another holds it, by taking a free lock for a moment."""
        if not self.try_acquire():
            return True
        self.release()
        return False


class Database(ABC):
    # What to call it in a message: never a password.
    name: str
    # What another process opens it by. It may hold a password.
    location: str
    # SQL for the time in milliseconds, on a clock that all of its users share.
    clock: str
    # Ends a SELECT that picks rows to claim.
    skip_locked = ""
    # Whether other machines can reach it.
    is_networked = False
    in_transaction: bool

    @abstractmethod
    def query(self, sql: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def execute(self, sql: str, parameters: Parameters = ()) -> int:
        """Returns how many rows changed."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Iterable[Parameters]) -> None: ...

    @abstractmethod
    def transaction(self, *, wait: bool = True) -> AbstractContextManager[None]:
        """Open a write transaction; an inner one joins the outer. Never await inside one.

        Without `wait`, it raises `Busy` where it would block.
        """

    def execute_last(self, sql: str, rows: Iterable[Parameters]) -> None:
        """Run a statement in commit order, for ids that serve as cursors.

        The transaction that it is part of must not count on reading these rows.
        """
        self.execute_many(sql, rows)

    def execute_apart(self, sql: str, rows: Iterable[Parameters]) -> None:
        """Add rows that other scopes may want too, so that none waits for this transaction.

        They may stay though it is rolled back.
        """
        self.execute_many(sql, rows)

    @abstractmethod
    def new_ids(self, table: str, count: int) -> Sequence[int]:
        """Return ids for rows that this transaction inserts before it asks again."""

    @abstractmethod
    def lock(self, name: str, *, guards: bool = True) -> Lock:
        """Return a lock.

        If one that `guards` work is lost with a connection, all further statements fail.
        """

    @abstractmethod
    def close(self) -> None: ...

    async def write(self, work: Callable[[], T]) -> T:
        """Run `work` in a transaction, and let the event loop go on while others hold the lock.

        It may be rolled back and run again, so it must change nothing but the store.
        """
        since = monotonic()
        while True:
            try:
                return self.retry_transaction(work, wait=False)
            except Busy:
                if (pause := pause_after(since)) is None:
                    raise
            await asyncio.sleep(pause)

    def write_soon(self, work: Callable[[], object]) -> None:
        """Write at once if no other writer is in the way, and else in the background.

        This is for notes that no result depends on, from code that cannot await.
        """

        async def later() -> None:
            with suppress(StoreError):
                await self.write(work)

        try:
            self.retry_transaction(work, wait=False)
        except Busy:
            _background.add(task := asyncio.create_task(later()))
            task.add_done_callback(_background.discard)

    def retry_transaction(self, work: Callable[[], T], *, wait: bool = True) -> T:
        """Run `work` in a transaction, and again after a broken connection or a deadlock."""
        for _ in range(0 if self.in_transaction else _ATTEMPTS - 1):
            with suppress(ConnectionLost, Deadlock), self.transaction(wait=wait):
                return work()
        with self.transaction(wait=wait):
            return work()

    @cached_property
    def cursor_base(self) -> int:
        return int(self.scalar("SELECT cursor_base FROM store"))

    def require_in_place(self) -> None:  # noqa: B027
        """Raise `Disconnected` if the store has been deleted or replaced since it was opened."""

    def free_bytes(self) -> int | None:
        """Return the room to grow, if the store is on this machine."""
        return None

    def size_bytes(self) -> int:
        """Return what the store takes on this machine's disk."""
        return 0

    def release_space(self) -> Iterator[Callable[[], object]]:
        """Yield the short transactions that give unused space back to the disk."""
        return iter(())

    def scalar(self, sql: str, parameters: Parameters = ()) -> Any:
        """Return the first value of the first row, or None."""
        rows = self.query(sql, parameters)
        return rows[0][0] if rows else None

    def query_among(
        self, sql: str, parameters: Parameters, values: Sequence[Any]
    ) -> Iterator[tuple[Any, ...]]:
        """Run a query whose last parameters are a list, written `IN ({})`."""
        for start in range(0, len(values), _PARAMETERS_AT_ONCE):
            some = values[start : start + _PARAMETERS_AT_ONCE]
            yield from self.query(sql.format(placeholders(len(some))), [*parameters, *some])

    def _busy(self, kind: type[Busy] = Busy) -> Busy:
        return kind(f"Another program keeps the store {self.name} locked. {RESUME_ADVICE}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def placeholders(count: int) -> str:
    return ",".join("?" * count)
