"""Serve one client's connection. Each request line ends in exactly one `done` or `error` reply."""

import asyncio
import logging
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from twisted.internet.interfaces import IHalfCloseableProtocol
from twisted.internet.protocol import Protocol
from zope.interface import implementer  # type: ignore[import-untyped]

from marshal_crawl.errors import BadInput, MarshalError, NotStored, StoreError
from marshal_crawl.export.formats import json_line
from marshal_crawl.model.limits import KB, MB, limit_exceeded, limits
from marshal_crawl.router.call import Call, Done
from marshal_crawl.router.ops import op_named
from marshal_crawl.router.protocol import Code, RouterError
from marshal_crawl.router.request import Request
from marshal_crawl.router.resources import Resources
from marshal_crawl.router.wire import ReplyWriter

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# Matches the start alone, so that a very long URL cannot hide the request line.
_HTTP = re.compile(rb"[A-Z-]{3,20} (/|\* |https?://)|(?i:host): ")
logger = logging.getLogger(__name__)
_CODES = {BadInput: Code.BAD_REQUEST, NotStored: Code.NOT_STORED, StoreError: Code.STORE_FAILED}
_SHORTEST_HEARTBEAT = 0.01
# Unanswered requests may take this much memory for each connection, and more from a common stock.
_OWN_BYTES = 256 * KB
_COMMON_BYTES = 64 * MB
_CALL_BYTES = 4 * KB
_PARTING_SECONDS = 2
_LINES_AT_ONCE = 256


class Lines:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._searched = 0
        self._is_discarding = False

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> bytes | RouterError | None:
        """Return the next line or what is wrong with it; None when more bytes are needed."""
        buffer, most = self._buffer, limits().request_bytes
        while True:
            end = buffer.find(b"\n", self._searched)
            if not self._is_discarding and _HTTP.match(buffer):
                message = "This port speaks JSON lines over plain TCP, not HTTP."
                return RouterError(Code.HTTP_REFUSED, message)
            if end < 0 and not self._is_discarding and len(buffer) <= most + len(b"\r"):
                self._searched = len(buffer)
                return None
            size = len(buffer) if end < 0 else end + 1
            line = bytes(buffer[:size]).removesuffix(b"\n").removesuffix(b"\r")
            del buffer[:size]
            self._searched = 0
            was_discarding, self._is_discarding = self._is_discarding, end < 0
            if was_discarding:
                if end < 0:
                    return None
            elif len(line) > most:
                message = limit_exceeded("request_bytes", "The request line is too long")
                return RouterError(Code.LINE_TOO_LONG, f"{message}.")
            elif line := line.removeprefix(_BYTE_ORDER_MARK).strip():
                return line


class TokenCheck:
    """One connection's."""

    def __init__(self, resources: Resources, address: str) -> None:
        self._token = resources.token
        self._failures = resources.failed_sign_ins
        self._address = address
        # Clients behind a tunnel share an address, and one must not stop another's work.
        self._has_signed_in = False

    def check(self, request: Request) -> None:
        if not self._token:
            return
        if not self._has_signed_in and self._failures.is_barred(self._address):
            message = limit_exceeded("failed_sign_ins", "Too many wrong tokens in a minute")
            raise RouterError(Code.TOO_MANY_SIGN_INS, f"{message}.")
        self._has_signed_in = request.has_token(self._token)
        if not self._has_signed_in:
            if request.has("token"):
                self._failures.add(self._address)
                logger.warning("A request from %s had a wrong token.", self._address)
            raise RouterError(Code.UNAUTHORIZED, "The request needs the router's token.")


def error_reply(error: MarshalError) -> Done:
    if isinstance(error, RouterError):
        code = error.code
    else:
        code = next((c for kind, c in _CODES.items() if isinstance(error, kind)), Code.RUN_FAILED)
    return {"error": {"code": code, "message": str(error)}}


class Calls:
    def __init__(
        self, wire: ReplyWriter, gate: TokenCheck, resources: Resources, on_end: Callable[[], None]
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
        call = Call(self.tasks, self.turns, self._wire, self._resources)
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

    def stop_all(self, reply: Done) -> None:
        for call in self.tasks:
            call.stop(reply)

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


@implementer(IHalfCloseableProtocol)
class Connection(Protocol):
    transport: Any

    def __init__(self, resources: Resources, open_connections: set["Connection"]) -> None:
        self._resources = resources
        self._open_connections = open_connections
        self._lines = Lines()
        self._is_counted = False
        self._is_paused = False
        self._is_due = False
        self._is_client_sending = True
        self._is_ending = False

    def connectionMade(self) -> None:
        self._wire = ReplyWriter(self.transport)
        gate = TokenCheck(self._resources, self.transport.getPeer().host)
        self._calls = Calls(self._wire, gate, self._resources, self._carry_on)
        self._open_connections.add(self)
        if self._resources.connections < limits().router_connections:
            self._resources.connections += 1
            self._is_counted = True
        else:
            message = limit_exceeded("router_connections", "The router has too many connections")
            self._refuse(RouterError(Code.TOO_MANY_CONNECTIONS, f"{message}."))

    def dataReceived(self, data: bytes) -> None:
        if not self._is_ending:
            self._lines.feed(data)
            self._carry_on()

    def readConnectionLost(self) -> None:
        self._is_client_sending = False
        if self._is_ending:
            self.transport.loseConnection()
            return
        self._wire.watch_for_loss()
        # The last request needs no line end.
        self.dataReceived(b"\n")

    def writeConnectionLost(self) -> None:
        pass

    def connectionLost(self, reason: object = None) -> None:
        self._is_ending = True
        self._open_connections.discard(self)
        self._resources.connections -= self._is_counted
        self._wire.stopProducing()
        self._calls.stop_all({})

    def end(self, error: RouterError) -> None:
        """Answer each open request with this error, then close."""
        self._is_ending = True
        self._calls.stop_all(error_reply(error))
        self._carry_on()

    def _refuse(self, error: RouterError) -> None:
        self._wire.write(json_line({"id": None, **error_reply(error)}))
        self.end(error)

    def _carry_on(self) -> None:
        has_more = not self._is_ending and self._start_calls()
        if has_more != self._is_paused and self._is_client_sending:
            self._is_paused = has_more
            (self.transport.pauseProducing if has_more else self.transport.resumeProducing)()
        if not self._calls.tasks and not has_more:
            if self._is_ending:
                self._wire.close(_PARTING_SECONDS, is_client_sending=self._is_client_sending)
            elif not self._is_client_sending:
                self._wire.close(limits().stalled_client_seconds, is_client_sending=False)

    def _start_calls(self) -> bool:
        """Returns whether lines may be left, for when a call has ended or others have run."""
        for _ in range(_LINES_AT_ONCE):
            if not self._calls.has_room:
                return True
            line = self._lines.take()
            if line is None:
                return False
            if isinstance(line, RouterError) and line.code == Code.HTTP_REFUSED:
                self._refuse(line)
                return False
            self._calls.start(line)
        if not self._is_due:
            self._is_due = True
            asyncio.get_event_loop().call_soon(self._carry_on_when_due)
        return True

    def _carry_on_when_due(self) -> None:
        self._is_due = False
        self._carry_on()
