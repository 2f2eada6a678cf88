"""Read, slowly, the answers whose headers libcurl refuses and browsers accept.

libcurl still makes the connection, with its TLS and proxy; http.client reads the body.
"""

import http.client
import io
import re
import select
import socket
import time
from codecs import BOM_UTF8
from typing import TYPE_CHECKING, Any, cast

import pycurl

from marshal_crawl.download.curl import aim, explain, lacks_close_notify, new_handle
from marshal_crawl.download.exchange import STATUS_LINE, Exchange
from marshal_crawl.download.timeouts import TICK_SECONDS, Overdue, TransferWatch
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure
from marshal_crawl.model.limits import KB, limits
from marshal_crawl.model.urls import origin_text

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_CHUNK = 64 * KB
_STRAY = re.compile(rb"\x00|\r(?!\n)")
_FRAMING = re.compile(rb"(content-length|transfer-encoding)[ \t]*:(.*)", re.IGNORECASE)


def get_leniently(exchange: Exchange) -> FetchResult:
    """Send a GET and read its answer. This blocks, so it runs in a thread."""
    began = time.monotonic()
    with new_handle() as handle:
        try:
            aim(handle, exchange)
            handle.setopt(pycurl.CONNECT_ONLY, True)
            handle.setopt(pycurl.HTTPPROXYTUNNEL, True)
            handle.setopt(pycurl.TIMEOUT_MS, exchange.timeout_ms)
            handle.perform()
            wire = _Wire(handle, TransferWatch(exchange))
            wire.send(_request(exchange))
            reader = _Reader(wire)
            head = _read_head(reader)
            if head is None:
                return exchange.headers_too_large()
            body = _read_body(head, reader, exchange.max_bytes)
        except pycurl.error as error:
            return explain(error, exchange)
        except http.client.BadStatusLine:
            return exchange.not_http()
        except Overdue as overdue:
            return overdue.answer
        except (http.client.HTTPException, OSError, ValueError) as error:
            return failure(exchange.url, Problem.NO_ANSWER, f"A broken answer: {error!r}")
    return exchange.answer(head, body, time.monotonic() - began)


def _request(exchange: Exchange) -> bytes:
    origin = origin_text(exchange.url)
    lines = [f"GET {exchange.url[len(origin) :]} HTTP/1.1".encode(), *exchange.headers]
    if not any(line.lower().startswith(b"host:") for line in lines):
        lines.append(f"Host: {origin.partition('//')[2]}".encode())
    return b"\r\n".join([*lines, b"Connection: close", b"", b""])


def _read_head(reader: io.BufferedIOBase) -> list[bytes] | None:
    """Return the status line and every line that is a header; None past the limit."""
    head: list[bytes] = []
    room = limits().header_bytes
    while line := reader.readline(room + 1):
        room -= len(line)
        if room < 0:
            return None
        if not head:
            # A script's stray line end or byte-order mark may come first.
            if line := line.removeprefix(BOM_UTF8).strip():
                head.append(_tidy_status(line))
        elif line in (b"\r\n", b"\n"):
            if not re.match(rb"\S+ 1\d\d", head[0]):
                return head
            head = []
        elif len(head) > 1 and line[0] in b" \t":
            head[-1] = head[-1].rstrip() + b" " + _STRAY.sub(b" ", line).lstrip()
        elif b":" in line:
            head.append(_STRAY.sub(b" ", line))
    raise http.client.IncompleteRead(b"")


def _tidy_status(line: bytes) -> bytes:
    match = STATUS_LINE.match(_STRAY.sub(b" ", line).decode("latin-1"))
    if not match:
        raise http.client.BadStatusLine("")
    return f"HTTP/{match[1]} {match[2]}{match[3]}\r\n".encode("latin-1")


def _read_body(head: list[bytes], reader: "io.BufferedReader[Any]", max_bytes: int) -> Body | None:
    # These two have no body, whatever their headers say.
    lines = [] if re.match(rb"\S+ [23]04", head[0]) else filter(None, map(_FRAMING.match, head))
    framing = [head[0], *(b"%s: %s\r\n" % (m[1], m[2].strip()) for m in lines), b"\r\n"]
    response = http.client.HTTPResponse(cast(socket.socket, _Head(b"".join(framing))))
    response.begin()
    response.fp = reader
    body = Body()
    while body.size <= max_bytes and (chunk := response.read(_CHUNK)):
        body.write(chunk)
    if body.size > max_bytes:
        return None
    if response.length:
        raise http.client.IncompleteRead(b"", response.length)
    return body


class _Reader(io.BufferedReader):
    """Refuses a negative chunk size, which http.client would take for "read without end"."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or size < 0:
            raise ValueError("a negative chunk size")
        return super().read(size)


class _Head(io.BytesIO):
    """What http.client takes for a socket."""

    def makefile(self, _mode: str) -> io.BytesIO:
        return self


class _Wire(io.RawIOBase):
    def __init__(self, handle: pycurl.Curl, watch: TransferWatch) -> None:
        self._handle = handle
        self._socket = handle.getinfo(pycurl.ACTIVESOCKET)
        self._watch = watch
        self._received = 0
        self._ticked_at = time.monotonic()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        while True:
            self._tick()
            try:
                count = int(self._handle.recv_into(buffer))
            except BlockingIOError:
                select.select([self._socket], [], [], TICK_SECONDS)
                continue
            except pycurl.error as error:
                # http.client notices a body that is cut short.
                if lacks_close_notify(error):
                    return 0
                raise
            self._received += count
            return count

    def send(self, data: bytes) -> None:
        while data:
            self._tick()
            if select.select([], [self._socket], [], TICK_SECONDS)[1]:
                data = data[self._handle.send(data) :]

    def _tick(self) -> None:
        before, self._ticked_at = self._ticked_at, time.monotonic()
        self._watch.tick(self._received, self._ticked_at - before)
