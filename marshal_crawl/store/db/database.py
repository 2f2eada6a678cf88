"""What the rest of the store asks of a database. SQL is written once, with `?` parameters."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self, TypeVar

from marshal_crawl.errors import StoreError

T = TypeVar("T")
Parameters = Sequence[Any]
_PARAMETERS_AT_ONCE = 500
_LOCK_POLL_SECONDS = 0.1
RESUME_ADVICE = "What was stored is kept; the same command carries on once this is put right."


class ConnectionLost(StoreError):
    """In a transaction, which may or may not have been committed."""


class Disconnected(StoreError):
    """For good: this connection must write no more."""


class Lock(ABC):
    """Held across processes, and released by its owner's death."""

    @abstractmethod
    def try_acquire(self) -> bool: ...

    @abstractmethod
    def release(self) -> None: ...

    async def acquire(self) -> None:
        while not self.try_acquire():
            await asyncio.sleep(_LOCK_POLL_SECONDS)

    def is_taken(self) -> bool:
        """By another. To find out, this takes a free lock for a moment."""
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

    @abstractmethod
    def query(self, sql: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def execute(self, sql: str, parameters: Parameters = ()) -> int:
        """Returns how many rows changed."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Iterable[Parameters]) -> None: ...

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """A write transaction; an inner one joins the outer. Never await inside one."""

    @abstractmethod
    def new_ids(self, table: str, count: int) -> Sequence[int]:
        """Ids for rows that this transaction inserts before it asks again."""

    @abstractmethod
    def lock(self, name: str, *, guards: bool = True) -> Lock:
        """If one that `guards` work is lost with a connection, all further statements fail."""

    @abstractmethod
    def close(self) -> None: ...

    def retry_transaction(self, work: Callable[[], T]) -> T:
        """A transaction that is tried again after a lost connection, so must bear repeating."""
        with self.transaction():
            return work()

    def free_bytes(self) -> int | None:
        """The room to grow, if the store is on this machine."""
        return None

    def size_bytes(self) -> int:
        """What the store takes on this machine's disk."""
        return 0

    def release_space(self) -> Iterator[None]:
        """Give unused space back to the disk. Yields between its short transactions."""
        return iter(())

    def scalar(self, sql: str, parameters: Parameters = ()) -> Any:
        """The first value of the first row, or None."""
        rows = self.query(sql, parameters)
        return rows[0][0] if rows else None

    def query_among(
        self, sql: str, parameters: Parameters, values: Sequence[Any]
    ) -> Iterator[tuple[Any, ...]]:
        """A query whose last parameters are a list, written `IN ({})`."""
        for start in range(0, len(values), _PARAMETERS_AT_ONCE):
            some = values[start : start + _PARAMETERS_AT_ONCE]
            yield from self.query(sql.format(placeholders(len(some))), [*parameters, *some])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def placeholders(count: int) -> str:
    return ",".join("?" * count)
