"""Advisory locks, which end with the connection and so with their owner."""

import time
from collections.abc import Callable

from marshal_crawl.model.urls import key_of

# Whoever only looks whether a lock is held takes it for a moment.
_ATTEMPTS, _PAUSE_SECONDS = 20, 0.05
# Stores in different schemas of one database do not share their locks.
KEY = "hashtextextended(current_schema(), {})"
_ACQUIRE = f"SELECT pg_try_advisory_lock({KEY.format('?')})"
_RELEASE = f"SELECT pg_advisory_unlock({KEY.format('?')})"

Ask = Callable[[str, tuple[int]], bool]


class AdvisoryLock:
    def __init__(self, ask: Ask, held: dict[str, "AdvisoryLock"], name: str, guards: bool) -> None:
        """`held` has the connection's locks, since the server lets it take one twice."""
        self.guards = guards
        self._ask = ask
        self._held = held
        self._name = name
        self._key = (key_of(name),)

    def try_acquire(self) -> bool:
        if self._name not in self._held and self._ask(_ACQUIRE, self._key):
            self._held[self._name] = self
        return self._held.get(self._name) is self

    def release(self) -> None:
        if self._held.get(self._name) is self:
            del self._held[self._name]
            self._ask(_RELEASE, self._key)

    def regain(self, ask: Ask) -> bool:
        """On a new connection."""
        for _ in range(_ATTEMPTS):
            if ask(_ACQUIRE, self._key):
                return True
            time.sleep(_PAUSE_SECONDS)
        del self._held[self._name]
        return False
