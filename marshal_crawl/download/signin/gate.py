"""Many requests at once, or one task alone."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Gate:
    def __init__(self) -> None:
        self._entrance = asyncio.Lock()
        self._inside = 0
        self._emptied = asyncio.Event()

    @asynccontextmanager
    async def together(self) -> AsyncIterator[None]:
        async with self._entrance:
            self._inside += 1
        try:
            yield
        finally:
            self._inside -= 1
            self._emptied.set()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        async with self._entrance:
            while self._inside:
                self._emptied.clear()
                await self._emptied.wait()
            yield
