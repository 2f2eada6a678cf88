"""Pause between pages for a random idle time, and tell a crawl's own waits from being stuck."""

import asyncio
import random
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic


class Pace:
    def __init__(self, idle: tuple[float, float] | None = None, allowance: float = 0) -> None:
        """Take the least and the most pause as `idle`, and a page's time as `allowance`."""
        self.idle = idle
        self._allowance = allowance
        self._moved_at = monotonic()
        self._waits = 0

    @property
    def seconds_without_progress(self) -> float:
        return 0 if self._waits else max(0, monotonic() - self._moved_at - self._allowance)

    def moved(self) -> None:
        self._moved_at = monotonic()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._waits += 1
        try:
            yield
        finally:
            self._waits -= 1
            self.moved()

    async def after_page(self) -> None:
        self.moved()
        if self.idle:
            with self.waiting():
                await asyncio.sleep(random.uniform(*self.idle))
