"""Hold bytes that wait to be stored. Large ones wait on disk, which bounds a crawl's memory."""

import codecs
import hashlib
import tempfile
import weakref
from base64 import b64encode
from collections.abc import Iterator
from typing import IO, NamedTuple

from marshal_crawl.errors import StoreError
from marshal_crawl.model.limits import MB, limits

# A run holds at most this many pages and assets between download and commit.
BODIES_AT_ONCE = 512


class Body:
    __slots__ = ("__weakref__", "_file", "_hashes", "_parts", "size", "stored_id")

    def __init__(self, data: bytes = b"") -> None:
        self._parts: list[bytes] = []
        self._file: IO[bytes] | None = None
        self._hashes: dict[str, bytes] = {}
        self.size = 0
        # Its id in the store, if it came from there.
        self.stored_id: int | None = None
        if data:
            self.write(data)

    def write(self, data: bytes) -> None:
        self.size += len(data)
        self._parts.append(data)
        self._hashes.clear()
        if self.size * BODIES_AT_ONCE > limits().memory_bytes:
            self._spill()

    def read(self) -> bytes:
        if self._file is not None:
            self._file.seek(0)
            return self._file.read()
        if len(self._parts) != 1:
            self._parts = [b"".join(self._parts)]
        return self._parts[0]

    def hash(self, algorithm: str) -> bytes:
        if algorithm not in self._hashes:
            hashed = getattr(hashlib, algorithm)(usedforsecurity=False)
            for chunk in self.chunks():
                hashed.update(chunk)
            self._hashes[algorithm] = hashed.digest()
        return self._hashes[algorithm]

    def head(self, size: int) -> bytes:
        """Return its first bytes, without reading the rest."""
        return next(self.chunks(size), b"")[:size]

    def chunks(self, size: int = MB) -> Iterator[bytes]:
        """Yield it piece by piece. Only what is in memory anyway comes in larger ones."""
        if self._file is None:
            yield self.read()
            return
        for start in range(0, self.size, size):
            self._file.seek(start)
            yield self._file.read(size)

    def _spill(self) -> None:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the body)
                weakref.finalize(self, self._file.close)
            self._file.writelines(self._parts)
            self._file.flush()
        except OSError as error:
            raise StoreError(
                f"Cannot keep a large body in the temporary folder: {error.strerror}."
            ) from error
        self._parts.clear()


class LargeCell(NamedTuple):
    """A row's value that an output reads piece by piece, since it may not fit in memory."""

    body: Body
    # Whether the body is UTF-8. If not, text formats give it as base64.
    is_text: bool = False
    # Whether its column holds bytes, and not text.
    is_bytes: bool = False

    def pieces(self) -> Iterator[str]:
        if self.is_text:
            yield from codecs.iterdecode(self.body.chunks(), "utf-8")
            return
        rest = b""
        for chunk in self.body.chunks():
            data = rest + chunk
            end = len(data) - len(data) % 3
            rest = data[end:]
            yield b64encode(data[:end]).decode()
        yield b64encode(rest).decode()

    def whole(self) -> str | bytes:
        return self.body.read() if self.is_bytes else "".join(self.pieces())
