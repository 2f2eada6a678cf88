"""Politeness towards one host, shared by every run of the process."""

import asyncio
from time import monotonic

from marshal_crawl.model.limits import limits

_FIRST_PENALTY = 0.25
_LONGEST_PENALTY = 5.0
_RECOVERY = 0.7


class WaitTooLong(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Host:
    def __init__(self) -> None:
        self._active = 0
        self._last_start = float("-inf")
        self._closed_until = 0.0
        self._penalty = 0.0
        self._penalised_at = 0.0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @property
    def is_idle(self) -> bool:
        quiet_since = max(self._closed_until, self._last_start + limits().wait_seconds)
        return not self._active and not self._queue.locked() and quiet_since < monotonic()

    async def enter(self, connections: int, delay: float) -> float:
        """Wait for a turn, first come first served. Returns when the turn began."""
        async with self._queue:
            while True:
                now = monotonic()
                if self._closed_until - now > limits().wait_seconds:
                    raise WaitTooLong(self._closed_until - now)
                opens = max(self._closed_until, self._last_start + max(delay, self._penalty))
                if opens > now:
                    await asyncio.sleep(opens - now)
                elif self._active >= connections:
                    self._freed.clear()
                    await self._freed.wait()
                else:
                    self._active += 1
                    self._last_start = now
                    return now

    async def enter_unpaced(self, connections: int) -> float:
        """For the parts of a page in the browser, which cannot wait a delay for each of them."""
        while True:
            now = monotonic()
            if self._closed_until - now > limits().wait_seconds:
                raise WaitTooLong(self._closed_until - now)
            if self._closed_until > now:
                await asyncio.sleep(self._closed_until - now)
            elif self._active >= connections:
                self._freed.clear()
                await self._freed.wait()
            else:
                self._active += 1
                return now

    def leave(self) -> None:
        self._active -= 1
        self._freed.set()

    def close_for(self, seconds: float) -> None:
        self._closed_until = max(self._closed_until, monotonic() + seconds)

    def slow_down(self, turn_began: float) -> None:
        # Requests that were under way together tell us about one overload, not several.
        if turn_began >= self._penalised_at:
            self._penalty = min(max(2 * self._penalty, _FIRST_PENALTY), _LONGEST_PENALTY)
            self._penalised_at = monotonic()

    def recover(self) -> None:
        self._penalty = self._penalty * _RECOVERY if self._penalty > 0.005 else 0.0
