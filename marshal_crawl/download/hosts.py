"""Pace the requests to one host, for every run of the process and with its peers."""

import asyncio
from time import monotonic
from typing import Protocol

from marshal_crawl.model.limits import limits

_FIRST_PENALTY = 0.25
_LONGEST_PENALTY = 5.0
_RECOVERY = 0.7


class WaitTooLong(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Peers(Protocol):
    """The other processes that keep a host's limits together with this one."""

    def allowance(self, connections: int) -> int:
        """Return how many of the connections this process may use.

        The host is woken when that rises.
        """

    def take_turn(self, gap: float) -> float:
        """Return 0 if a request may start now, and else the seconds after which to ask again."""

    def close_for(self, seconds: float) -> None: ...

    def set_penalty(self, seconds: float) -> None: ...

    def leave(self) -> None: ...


class Host:
    def __init__(self) -> None:
        self.peers: Peers | None = None
        self.active = 0
        self._waiting = 0
        self._last_start = float("-inf")
        self._closed_until = 0.0
        self._penalty = 0.0
        self._penalised_at = 0.0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @property
    def is_idle(self) -> bool:
        quiet_since = max(self._closed_until, self._last_start + limits().wait_seconds)
        return not self.active and not self._queue.locked() and quiet_since < monotonic()

    @property
    def demand(self) -> int:
        return self.active + self._waiting

    async def enter(self, connections: int, delay: float) -> float:
        """Wait for a turn, first come first served. Returns when the turn began."""
        self._waiting += 1
        try:
            async with self._queue:
                self._last_start = await self._turn(connections, delay)
                return self._last_start
        finally:
            self._waiting -= 1

    async def enter_unpaced(self, connections: int) -> float:
        """Wait for a connection but no delay, which the parts of a page in the browser cannot
        afford.
        """
        self._waiting += 1
        try:
            return await self._turn(connections, None)
        finally:
            self._waiting -= 1

    def leave(self) -> None:
        self.active -= 1
        self.wake()

    def wake(self) -> None:
        self._freed.set()

    def learn(self, closed_seconds: float, penalty: float) -> None:
        """Take over what the host has told the peers."""
        self._closed_until = max(self._closed_until, monotonic() + closed_seconds)
        if penalty > self._penalty:
            self._penalised_at = monotonic()
        self._penalty = penalty

    def close_for(self, seconds: float) -> None:
        self._closed_until = max(self._closed_until, monotonic() + seconds)
        if self.peers and seconds > 0:
            self.peers.close_for(seconds)

    def slow_down(self, turn_began: float) -> None:
        # Requests that were under way together tell us about one overload, not several.
        if turn_began >= self._penalised_at:
            self._set_penalty(min(max(2 * self._penalty, _FIRST_PENALTY), _LONGEST_PENALTY))
            self._penalised_at = monotonic()

    def recover(self) -> None:
        if self._penalty:
            self._set_penalty(self._penalty * _RECOVERY if self._penalty > 0.005 else 0.0)

    def _set_penalty(self, seconds: float) -> None:
        self._penalty = seconds
        if self.peers:
            self.peers.set_penalty(seconds)

    async def _turn(self, connections: int, delay: float | None) -> float:
        while True:
            allowed = self.peers.allowance(connections) if self.peers else connections
            now = monotonic()
            if self._closed_until - now > limits().wait_seconds:
                raise WaitTooLong(self._closed_until - now)
            gap = 0 if delay is None else max(delay, self._penalty)
            opens = max(self._closed_until, self._last_start + gap)
            if opens > now:
                await asyncio.sleep(opens - now)
            elif self.active >= min(allowed, connections):
                self._freed.clear()
                await self._freed.wait()
            elif gap and self.peers and (pause := self.peers.take_turn(gap)):
                await asyncio.sleep(pause)
            else:
                self.active += 1
                return now
