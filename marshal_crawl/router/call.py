"""Hold one request while it is being answered: all that an op is given."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

import orjson

from marshal_crawl.export.formats import json_cell, json_line
from marshal_crawl.model.limits import KB
from marshal_crawl.model.tables import Row
from marshal_crawl.router.request import Request
from marshal_crawl.router.resources import Resources
from marshal_crawl.router.wire import ReplyWriter

# What an op adds to its `done` reply.
Done = dict[str, Any]
_CHUNK_BYTES = 200 * KB
_PASSED_AT_ONCE = 256


class Call:
    request: Request

    def __init__(
        self,
        siblings: "dict[Call, asyncio.Task[None]]",
        turns: asyncio.Semaphore,
        wire: ReplyWriter,
        resources: Resources,
    ) -> None:
        # The calls of the same connection, this one among them, in the order of their requests.
        self.siblings = siblings
        self._turns = turns
        self.resources = resources
        self.id = b"null"
        self.rows = 0
        # The reply that ends the call, if it is stopped before its op returns.
        self.stopped_with: Done | None = None
        self._wire = wire
        self._has_turn = False

    def reply(self, keys: dict[str, Any]) -> None:
        self._wire.write(json_line({"id": orjson.Fragment(self.id), **keys}))

    def stop(self, reply: Done) -> None:
        # A second cancellation would interrupt the cleaning up after the first.
        if self.stopped_with is None:
            self.stopped_with = reply
            self.siblings[self].cancel()

    def end(self, keys: Done) -> None:
        if "error" not in keys:
            keys = {"done": True, "complete": True, "rows": self.rows, "skipped": {}, **keys}
        self.reply(keys)

    async def send(self, rows: Iterable[Row | None]) -> None:
        """Waits for a slow client. A None is a row passed over, which also lets others run."""
        reply: dict[str, Any] = {"id": orjson.Fragment(self.id)}
        # Each line is copied at once: a list of them would keep orjson's much larger buffers.
        chunk = bytearray()
        count = passed = 0
        for row in rows:
            if row is None:
                passed += 1
            else:
                reply["row"] = row
                chunk += orjson.dumps(reply, json_cell, orjson.OPT_APPEND_NEWLINE)
                count += 1
            if len(chunk) >= _CHUNK_BYTES or passed >= _PASSED_AT_ONCE:
                await self._write_rows(chunk, count)
                await asyncio.sleep(0)
                chunk.clear()
                count = passed = 0
        await self._write_rows(chunk, count)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Take a turn, for work that counts among the running queries."""
        async with self._turns:
            await self._wire.room()
            await self._take_turn()
            try:
                yield
            finally:
                self._give_turn()

    async def _write_rows(self, chunk: bytearray, count: int) -> None:
        if not chunk:
            return
        # Clients that do not read must not use up the turns of those that do.
        while self._wire.is_full:
            had_turn = self._has_turn
            self._give_turn()
            await self._wire.room()
            if had_turn:
                await self._take_turn()
        self._wire.write(bytes(chunk))
        self.rows += count

    async def _take_turn(self) -> None:
        await self.resources.turns.acquire()
        self._has_turn = True
        self.resources.running += 1

    def _give_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self.resources.running -= 1
            self.resources.turns.release()
