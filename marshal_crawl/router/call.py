"""One request while it is being answered: all that an op is given."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

import orjson

from marshal_crawl.export.cells import json_cell, json_line
from marshal_crawl.model.limits import KB
from marshal_crawl.model.tables import Row
from marshal_crawl.router.request import Request
from marshal_crawl.router.resources import Resources
from marshal_crawl.router.wire import Wire

if TYPE_CHECKING:
    from marshal_crawl.router.calls import Calls

# What an op adds to its `done` reply.
Done = dict[str, Any]
_CHUNK_BYTES = 60 * KB
_CHUNK_ROWS = 1000


class Call:
    request: Request

    def __init__(self, calls: "Calls", wire: Wire, resources: Resources) -> None:
        self.calls = calls
        self.resources = resources
        self.id = b"null"
        self.rows = 0
        # The reply that ends the call, if it is stopped before its op returns.
        self.stopped_with: Done | None = None
        self._wire = wire
        self._has_turn = False

    def reply(self, keys: dict[str, Any]) -> None:
        self._wire.write(json_line({"id": orjson.Fragment(self.id), **keys}))

    async def send(self, rows: Iterable[Row | None]) -> None:
        """Waits for a slow client. A None is a row passed over, which also lets others run."""
        chunk: list[bytes] = []
        size = 0
        for count, row in enumerate(rows, 1):
            if row is not None:
                chunk.append(encoded := orjson.dumps(row, json_cell))
                size += len(encoded)
            if size >= _CHUNK_BYTES or not count % _CHUNK_ROWS:
                await self._write_rows(chunk)
                await asyncio.sleep(0)
                chunk, size = [], 0
        await self._write_rows(chunk)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Around work that counts among the running queries."""
        async with self.calls.turns:
            await self._wire.room()
            await self._take_turn()
            try:
                yield
            finally:
                self._give_turn()

    async def _write_rows(self, chunk: list[bytes]) -> None:
        if not chunk:
            return
        # Clients that do not read must not use up the turns of those that do.
        while self._wire.is_full:
            had_turn = self._has_turn
            self._give_turn()
            await self._wire.room()
            if had_turn:
                await self._take_turn()
        start = b'{"id":' + self.id + b',"row":'
        self._wire.write(start + (b"}\n" + start).join(chunk) + b"}\n")
        self.rows += len(chunk)

    async def _take_turn(self) -> None:
        await self.resources.turns.acquire()
        self._has_turn = True
        self.resources.running += 1

    def _give_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self.resources.running -= 1
            self.resources.turns.release()
