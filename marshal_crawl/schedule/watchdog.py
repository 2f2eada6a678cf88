"""Ending a step that has stopped making progress."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from marshal_crawl.errors import RunFailed
from marshal_crawl.model.limits import limits, past

T = TypeVar("T")
_LOOK_SECONDS = 0.5


class Watchdog:
    """A step that tells it nothing must end within the limit."""

    def __init__(self) -> None:
        self.watch(lambda: None)

    def ask(self, seconds_without_progress: Callable[[], float]) -> None:
        self._stalled = seconds_without_progress

    def watch(self, progress: Callable[[], object], waits: float = 0) -> None:
        """`progress` gives another value after any progress; `waits` seconds do not count."""
        seen, since = progress(), time.monotonic()

        def stalled() -> float:
            nonlocal seen, since
            if (latest := progress()) != seen:
                seen, since = latest, time.monotonic()
            return time.monotonic() - since - waits

        self.ask(stalled)

    async def guard(self, work: Coroutine[Any, Any, T]) -> T:
        """However it ends, the work has stopped by then, so no later round overlaps it."""
        self.watch(lambda: None)
        task = asyncio.create_task(work)
        try:
            while not (await asyncio.wait([task], timeout=_LOOK_SECONDS))[0]:
                if self._stalled() > limits().stalled_round_seconds:
                    raise RunFailed(f"{past('stalled_round_seconds', 'It made no progress')}.")
            if task.cancelled():
                raise RunFailed("It was cancelled from within.")
            return task.result()
        finally:
            if not task.done():
                task.cancel()
                await asyncio.gather(task, return_exceptions=True)
