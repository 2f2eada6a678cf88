"""Make a result once for all the tasks that want it, and keep it for a while."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")
_MOST_ENTRIES = 2048


class SharedResults(Generic[T]):
    def __init__(self, seconds_to_keep: Callable[[T], float]) -> None:
        self._seconds_to_keep = seconds_to_keep
        self._ready: dict[Hashable, tuple[float, T]] = {}
        self._making: dict[Hashable, asyncio.Task[T]] = {}

    async def get(self, key: Hashable, make: Callable[[], Coroutine[Any, Any, T]]) -> T:
        ready = self._ready.get(key)
        if ready is not None and ready[0] > time.monotonic():
            return ready[1]
        if key not in self._making:
            self._making[key] = asyncio.create_task(self._make(key, make))
        # One caller that gives up must not take the result from the others.
        return await asyncio.shield(self._making[key])

    def cancel(self) -> None:
        for task in self._making.values():
            task.cancel()

    async def _make(self, key: Hashable, make: Callable[[], Coroutine[Any, Any, T]]) -> T:
        try:
            value = await make()
        finally:
            del self._making[key]
        if len(self._ready) >= _MOST_ENTRIES:
            del self._ready[next(iter(self._ready))]
        self._ready[key] = (time.monotonic() + self._seconds_to_keep(value), value)
        return value
