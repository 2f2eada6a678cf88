"""Advisory locks, which end with the connection and so with their owner."""

import time
from collections.abc import Callable
from contextlib import suppress

from marshal_crawl.errors import StoreError
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.database import Lock

# Whoever only looks whether a lock is held takes it for a moment.
_ATTEMPTS, _PAUSE_SECONDS = 20, 0.05
# After a restart of the server, those who held a lock have so long to take it again.
_GRACE_SECONDS = 3
# Stores in different schemas of one database do not share their locks.
KEY = "hashtextextended(current_schema(), {})"
_ACQUIRE = f"SELECT pg_try_advisory_lock({KEY.format('?')})"
_RELEASE = f"SELECT pg_advisory_unlock({KEY.format('?')})"

Ask = Callable[[str, tuple[int]], bool]


class Locks:
    """Those of one connection, since the server would let it take one twice."""

    def __init__(self, ask: Ask) -> None:
        self.ask = ask
        self.held: dict[int, AdvisoryLock] = {}
        self.yields_until = 0.0

    def regain(self, ask: Ask) -> bool:
        """On a new connection. False if one that guards work has gone to another."""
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
