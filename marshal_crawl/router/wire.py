"""Write to the sending side of a connection."""

import asyncio
import socket
from typing import Any

from twisted.internet.interfaces import IPushProducer
from zope.interface import implementer  # type: ignore[import-untyped]

from marshal_crawl.model.limits import KB, limits

# With the megabytes that the system would allow, a slow reader would look like a stalled one.
_BUFFER_BYTES = 256 * KB
_PROBE_SECONDS = 0.5


@implementer(IPushProducer)
class ReplyWriter:
    def __init__(self, transport: Any) -> None:
        self.is_full = False
        self._transport = transport
        self._loop = asyncio.get_event_loop()
        self._emptied = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._probe: asyncio.TimerHandle | None = None
        self._has_written = False
        self._is_closed = False
        transport.setTcpNoDelay(True)
        transport.setTcpKeepAlive(True)
        transport.bufferSize = transport.SEND_LIMIT = _BUFFER_BYTES
        transport.getHandle().setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        transport.registerProducer(self, True)

    def write(self, data: bytes) -> None:
        if not self._is_closed:
            self._has_written = True
            self._transport.write(data)

    async def room(self) -> None:
        while self.is_full:
            await self._emptied.wait()

    def watch_for_loss(self) -> None:
        """Probe whether the client is still there.

        A client that has gone looks like one that only ended its requests, until we write.

        So while there is nothing to say we send spaces, which JSON allows before the next reply.
        """
        self._has_written = False
        self._probe = self._loop.call_later(_PROBE_SECONDS, self._write_if_silent)

    def close(self, seconds: float, *, is_client_sending: bool) -> None:
        """Send what is left, within this time."""
        if self._is_closed:
            return
        self.stopProducing()
        self._transport.unregisterProducer()
        if is_client_sending:
            # To close with bytes unread resets the connection, which may destroy the last reply.
            self._transport.loseWriteConnection()
        else:
            self._transport.loseConnection()
        self._abort_in(seconds)

    def pauseProducing(self) -> None:
        if not self.is_full:
            self.is_full = True
            self._emptied.clear()
            self._abort_in(limits().stalled_client_seconds)

    def resumeProducing(self) -> None:
        self.is_full = False
        self._emptied.set()
        if self._timer:
            self._timer.cancel()

    def stopProducing(self) -> None:
        self._is_closed = True
        self.resumeProducing()
        if self._probe:
            self._probe.cancel()

    def _write_if_silent(self) -> None:
        if not self._has_written and not self.is_full:
            self.write(b" ")
        self.watch_for_loss()

    def _abort_in(self, seconds: float) -> None:
        self._timer = self._loop.call_later(seconds, self._transport.abortConnection)
