"""Send one request on a connection of its own, with both bodies streamed."""

import math
import os
import time
from collections.abc import Callable
from contextlib import closing
from threading import Event
from typing import IO

import pycurl

from marshal_crawl.download.curl import (
    aim,
    ends_with_connection,
    explain,
    has_whole_head,
    lacks_close_notify,
    lacks_issuer,
    new_handle,
)
from marshal_crawl.download.exchange import Exchange
from marshal_crawl.download.timeouts import TRICKLE_BYTES_A_SECOND, TRICKLE_TIMEOUTS
from marshal_crawl.errors import Interrupted
from marshal_crawl.file_post.errors import PostError, PostErrorCode, failed
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Problem
from marshal_crawl.model.limits import KB, limit_exceeded
from marshal_crawl.model.urls import origin_of

Sink = Callable[[bytes], object]

_BUFFER_BYTES = 512 * KB
_TLS_ERRORS = (
    pycurl.E_PEER_FAILED_VERIFICATION,
    pycurl.E_SSL_CACERT_BADFILE,
    pycurl.E_SSL_CONNECT_ERROR,
)


class Transfer:
    """Give the status and headers to `on_head`, which says where the body goes, if anywhere."""

    def __init__(
        self,
        exchange: Exchange,
        limit: str,
        on_head: Callable[[FetchResult], Sink | None],
        stop: Event,
    ) -> None:
        self._exchange = exchange
        self._limit = limit
        self._on_head = on_head
        self._stop = stop
        self._head: list[bytes] = []
        self._answer: FetchResult | None = None
        self._sink: Sink | None = None
        self._trouble: Exception | None = None
        self._progress = (0, 0, 0)
        self._moved_at = 0.0
        self.is_connected = self.lacks_issuer = False

    def run(self, upload: IO[bytes] | None) -> FetchResult:
        # libcurl sends again by itself only on a reused connection, and a new handle has none.
        with closing(new_handle()) as handle:
            self._prepare(handle, upload)
            try:
                handle.perform()
            except pycurl.error as error:
                if self._trouble:
                    raise self._trouble from None
                if self._stop.is_set():
                    raise Interrupted("The POST was stopped.") from None
                self.lacks_issuer = lacks_issuer(error, handle)
                is_unwanted = self._answer is not None and self._sink is None
                if self.is_connected and self._answer is None and has_whole_head(self._head):
                    # The headers came, and their status and cookies count.
                    self._read_head()
                is_whole = self._answer and ends_with_connection(self._answer)
                if not (is_unwanted or (is_whole and lacks_close_notify(error))):
                    raise self._explain(error, handle.getinfo(pycurl.HTTP_CONNECTCODE)) from None
        return self._answer or self._read_head()

    def _prepare(self, handle: pycurl.Curl, upload: IO[bytes] | None) -> None:
        exchange = self._exchange
        aim(handle, exchange)
        handle.setopt(pycurl.CONNECTTIMEOUT_MS, exchange.timeout_ms)
        handle.setopt(pycurl.LOW_SPEED_LIMIT, TRICKLE_BYTES_A_SECOND)
        handle.setopt(pycurl.LOW_SPEED_TIME, math.ceil(exchange.timeout * TRICKLE_TIMEOUTS))
        handle.setopt(pycurl.NOPROGRESS, False)
        handle.setopt(pycurl.XFERINFOFUNCTION, self._watch)
        handle.setopt(pycurl.PREREQFUNCTION, self._connected)
        handle.setopt(pycurl.MAXFILESIZE_LARGE, exchange.max_bytes)
        handle.setopt(pycurl.BUFFERSIZE, _BUFFER_BYTES)
        handle.setopt(pycurl.HEADERFUNCTION, self._head.append)
        handle.setopt(pycurl.WRITEFUNCTION, self._write)
        # With Expect, libcurl waits a second for old servers, and sends again after a 417.
        handle.setopt(pycurl.HTTPHEADER, [*exchange.headers, b"Expect:"])
        if upload is not None:
            handle.setopt(pycurl.POST, True)
            handle.setopt(pycurl.POSTFIELDSIZE_LARGE, upload.seek(0, os.SEEK_END))
            handle.setopt(pycurl.UPLOAD_BUFFERSIZE, _BUFFER_BYTES)
            handle.setopt(pycurl.READFUNCTION, lambda size: _read(upload, size))
            upload.seek(0)

    def _connected(self, *_addresses: object) -> int:
        self.is_connected, self._moved_at = True, time.monotonic()
        # A proxy's answer to CONNECT must not pass for the server's.
        self._head.clear()
        return int(pycurl.PREREQFUNC_OK)

    def _watch(self, _to_receive: int, received: int, _to_send: int, sent: int) -> bool:
        """Return whether the transfer is to end."""
        now, progress = time.monotonic(), (received, sent, len(self._head))
        if progress != self._progress:
            self._progress, self._moved_at = progress, now
        is_silent = self.is_connected and now - self._moved_at > self._exchange.timeout
        return is_silent or self._stop.is_set()

    def _read_head(self) -> FetchResult:
        if not has_whole_head(self._head):
            raise failed(
                PostErrorCode.BROKEN_ANSWER, "The headers were cut short. Check the server's log."
            )
        answer = self._exchange.answer(self._head, Body(), 0)
        if answer.error:
            code = (
                PostErrorCode.TOO_LARGE
                if answer.problem is Problem.LIMIT
                else PostErrorCode.BROKEN_ANSWER
            )
            raise failed(code, f"{answer.error}.")
        self._answer, self._sink = answer, self._on_head(answer)
        return answer

    def _write(self, data: bytes) -> int:
        try:
            if self._answer is None:
                self._read_head()
            if self._sink is None:
                return 0
            self._sink(data)
        except Exception as error:  # pycurl would print it and raise an error of its own
            self._trouble = error
            return 0
        return len(data)

    def _explain(self, error: pycurl.error, tunnel_status: int) -> PostError:
        number, exchange = error.args[0], self._exchange
        text, seconds = explain(error, exchange).error, f"{exchange.timeout:g} s"
        server = origin_of(exchange.url).server
        if number in (pycurl.E_OPERATION_TIMEDOUT, pycurl.E_ABORTED_BY_CALLBACK):
            if not self.is_connected:
                message = f"No connection to {server} within {seconds}. Check the network"
                return failed(PostErrorCode.CONNECT_TIMEOUT, f"{message}, or raise the timeout.")
            is_trickle = number == pycurl.E_OPERATION_TIMEDOUT
            what = "has slowed to a trickle" if is_trickle else f"was silent for {seconds}"
            message = f"Read timed out: {server} {what}. Check the server, or raise the timeout."
            return failed(PostErrorCode.READ_TIMEOUT, message)
        if number in _TLS_ERRORS:
            is_handshake = number == pycurl.E_SSL_CONNECT_ERROR
            advice = " Check that this port speaks https." if is_handshake else ""
            return failed(PostErrorCode.TLS_FAILED, f"{text}.{advice}")
        if number == pycurl.E_READ_ERROR:
            message = "The file could not be read to its end. Send it when nothing is changing it."
            return failed(PostErrorCode.FILE_UNREADABLE, message)
        if number == pycurl.E_FILESIZE_EXCEEDED:
            return too_large(self._limit)
        if self.is_connected:
            return failed(PostErrorCode.BROKEN_ANSWER, f"{text}. Check the server's log.")
        if exchange.proxy:
            text = f"The proxy answered {tunnel_status}" if tunnel_status >= 300 else text
            return failed(
                PostErrorCode.PROXY_FAILED, f"{text}. Check the proxy's URL and password."
            )
        return failed(
            PostErrorCode.CONNECT_FAILED, f"{text}. Check the port, and that the server runs."
        )


def too_large(limit: str) -> PostError:
    return failed(
        PostErrorCode.TOO_LARGE, limit_exceeded(limit, "The answer has too many bytes") + "."
    )


def _read(upload: IO[bytes], size: int) -> bytes:
    try:
        return upload.read(size)
    except OSError:
        # libcurl takes an early end for a read error.
        return b""
