"""The requests of one connection. Each ends in exactly one `done` or `error` reply."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from marshal_crawl.errors import BadInput, MarshalError, NotStored, StoreError
from marshal_crawl.model.limits import KB, MB, limits
from marshal_crawl.model.protocol import Code, RouterError
from marshal_crawl.router.call import Call, Done
from marshal_crawl.router.gate import Gate
from marshal_crawl.router.ops import op_named
from marshal_crawl.router.request import Request
from marshal_crawl.router.resources import Resources
from marshal_crawl.router.wire import Wire

logger = logging.getLogger(__name__)
_CODES = {BadInput: Code.BAD_REQUEST, NotStored: Code.NOT_STORED, StoreError: Code.STORE_FAILED}
_SHORTEST_HEARTBEAT = 0.01
# Unanswered requests may take this much memory for each connection, and more from a common stock.
_OWN_BYTES = 256 * KB
_COMMON_BYTES = 64 * MB
_CALL_BYTES = 4 * KB


def error_reply(error: MarshalError) -> Done:
    if isinstance(error, RouterError):
        code = error.code
    else:
        code = next((c for kind, c in _CODES.items() if isinstance(error, kind)), Code.RUN_FAILED)
    return {"error": {"code": code, "message": str(error)}}


class Calls:
    def __init__(
        self, wire: Wire, gate: Gate, resources: Resources, on_end: Callable[[], None]
    ) -> None:
        self.tasks: dict[Call, asyncio.Task[None]] = {}
        # Keeps a connection's waiting queries out of the common queue, so that others get a turn.
        self.turns = asyncio.Semaphore(limits().router_queries)
        self._wire = wire
        self._gate = gate
        self._resources = resources
        self._on_end = on_end
        self._bytes = 0

    @property
    def has_room(self) -> bool:
        return self._bytes < _OWN_BYTES or self._resources.request_bytes < _COMMON_BYTES

    def start(self, line: bytes | RouterError) -> None:
        call = Call(self, self._wire, self._resources)
        problem = line if isinstance(line, RouterError) else None
        size = _CALL_BYTES
        if isinstance(line, bytes):
            # Parsed JSON takes several times the room of its text.
            size += 8 * len(line)
            try:
                call.request = Request(line)
                call.id = call.request.id
            except RouterError as error:
                problem = RouterError(error.code, error.message)
        self._count(size)
        task = self.tasks[call] = asyncio.get_event_loop().create_task(self._answer(call, problem))
        self._resources.tasks.add(task)
        # A callback, since a task that is cancelled before its start runs none of its code.
        task.add_done_callback(partial(self._end, call, size))

    def stop(self, call: Call, reply: Done) -> None:
        # A second cancellation would interrupt the cleaning up after the first.
        if call.stopped_with is None:
            call.stopped_with = reply
            self.tasks[call].cancel()

    def stop_all(self, reply: Done) -> None:
        for call in self.tasks:
            self.stop(call, reply)

    async def _answer(self, call: Call, problem: RouterError | None) -> None:
        try:
            reply = error_reply(problem) if problem else await self._run(call)
        except MarshalError as error:
            reply = error_reply(error)
        except Exception:
            logger.exception("A request failed on an unexpected error.")
            message = "The router failed on this request. Its log has the cause."
            reply = error_reply(RouterError(Code.INTERNAL_ERROR, message))
        await self._wire.room()
        call.end(reply)

    async def _run(self, call: Call) -> Done:
        request = call.request
        self._gate.check(request)
        op = op_named(request.text("op") or "query")
        request.allow_only(op.KEYS)
        seconds = request.seconds("heartbeat", _SHORTEST_HEARTBEAT)
        heartbeat = asyncio.create_task(self._beat(call, seconds)) if seconds else None
        try:
            return await op.answer(call)
        finally:
            if heartbeat:
                heartbeat.cancel()

    async def _beat(self, call: Call, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            await self._wire.room()
            call.reply({"progress": {"rows": call.rows}})

    def _end(self, call: Call, size: int, task: asyncio.Task[None]) -> None:
        del self.tasks[call]
        self._resources.tasks.discard(task)
        self._count(-size)
        if task.cancelled():
            call.end(call.stopped_with or {})
        self._on_end()

    def _count(self, size: int) -> None:
        self._bytes += size
        self._resources.request_bytes += size
