"""Run the listening socket, from start to shutdown."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from ipaddress import ip_address
from typing import Any

from twisted.internet.error import CannotListenError
from twisted.internet.protocol import Factory

from marshal_crawl.download.addresses import listening_address
from marshal_crawl.errors import BadInput, MarshalError
from marshal_crawl.router.connection import Connection
from marshal_crawl.router.protocol import Code, RouterError
from marshal_crawl.router.resources import Resources

logger = logging.getLogger(__name__)
_BACKLOG = 1024
_FLUSH_SECONDS = 0.1


class _Connections(Factory):
    noisy = False

    def __init__(self, resources: Resources) -> None:
        self.open: set[Connection] = set()
        self._resources = resources

    def buildProtocol(self, addr: object) -> Connection:
        return Connection(self._resources, self.open)


@asynccontextmanager
async def listening(resources: Resources, host: str, port: int) -> AsyncIterator[None]:
    address = await _address_of(host, resources.token)
    reactor: Any = import_module("twisted.internet.reactor")
    connections = _Connections(resources)
    try:
        listener = reactor.listenTCP(port, connections, _BACKLOG, address)
    except CannotListenError as error:
        cause = getattr(error.socketError, "strerror", error.socketError)
        raise MarshalError(f"Cannot listen on {address}, port {port}: {cause}.") from None
    shown = f"[{address}]" if ":" in address else address
    logger.info("The router listens on %s:%d.", shown, listener.getHost().port)
    try:
        yield
    finally:
        listener.stopListening()
        for connection in list(connections.open):
            connection.end(RouterError(Code.SHUTTING_DOWN, "The router is shutting down."))
        if resources.tasks:
            await asyncio.wait(resources.tasks)
        await asyncio.sleep(_FLUSH_SECONDS)


async def _address_of(host: str, token: str | None) -> str:
    address = await listening_address(host)
    if token is None and not ip_address(address).is_loopback:
        raise BadInput(
            f"Other machines could reach {address}, so the router needs a token: set MARSHAL_TOKEN."
        )
    return address
