"""One client's connection."""

import asyncio
from typing import Any

from twisted.internet.interfaces import IHalfCloseableProtocol
from twisted.internet.protocol import Protocol
from zope.interface import implementer  # type: ignore[import-untyped]

from marshal_crawl.export.cells import json_line
from marshal_crawl.model.limits import limits, past
from marshal_crawl.model.protocol import Code, RouterError
from marshal_crawl.router.calls import Calls, error_reply
from marshal_crawl.router.gate import Gate
from marshal_crawl.router.lines import Lines
from marshal_crawl.router.resources import Resources
from marshal_crawl.router.wire import Wire

_PARTING_SECONDS = 2
_LINES_AT_ONCE = 256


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
        self._wire = Wire(self.transport)
        gate = Gate(self._resources, self.transport.getPeer().host)
        self._calls = Calls(self._wire, gate, self._resources, self._carry_on)
        self._open_connections.add(self)
        if self._resources.connections < limits().router_connections:
            self._resources.connections += 1
            self._is_counted = True
        else:
            message = past("router_connections", "The router has too many connections")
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
