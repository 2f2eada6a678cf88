"""Cutting a client's bytes into request lines."""

import re

from marshal_crawl.model.limits import limits, past
from marshal_crawl.model.protocol import Code, RouterError

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# Matches the start alone, so that a very long URL cannot hide the request line.
_HTTP = re.compile(rb"[A-Z-]{3,20} (/|\* |https?://)|(?i:host): ")


class Lines:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._searched = 0
        self._is_discarding = False

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> bytes | RouterError | None:
        """The next line or what is wrong with it; None when more bytes are needed."""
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
                message = past("request_bytes", "The request line is too long")
                return RouterError(Code.LINE_TOO_LONG, f"{message}.")
            elif line := line.removeprefix(_BYTE_ORDER_MARK).strip():
                return line
