"""Undo Content-Encoding in bounded memory, and notice a stream that was cut."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import brotli

from marshal_crawl.model.body import Body
from marshal_crawl.model.limits import MB

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPTED = "gzip, deflate, br, zstd"
_MOST_LAYERS = 4


class BrokenStream(Exception):
    pass


def decompress(body: Body, content_encoding: str, max_bytes: int) -> Body | None:
    """Decode a body, or return None if the result is too large. An unknown encoding is ignored."""
    names = [name.strip() for name in content_encoding.lower().split(",")]
    decoders = [_DECODERS[name] for name in reversed(names) if name in _DECODERS]
    if len(decoders) > _MOST_LAYERS:
        raise BrokenStream("too many layers")
    for decoder in decoders if body.size else ():
        packed, body = body, Body()
        try:
            for piece in decoder(packed.chunks()):
                if body.size + len(piece) > max_bytes:
                    return None
                body.write(piece)
        except (zlib.error, brotli.error, zstd.ZstdError) as error:
            raise BrokenStream(str(error)) from None
    return body


def _inflate(chunks: Iterable[bytes], window: int) -> Iterator[bytes]:
    stream = zlib.decompressobj(window)
    for data in chunks:
        while data:
            if stream.eof:
                # Another gzip member may follow; anything else is padding.
                if not data.startswith(b"\x1f\x8b"[: len(data)]):
                    return
                stream = zlib.decompressobj(window)
            yield stream.decompress(data, MB)
            data = stream.unused_data if stream.eof else stream.unconsumed_tail
    yield stream.flush()
    if not stream.eof:
        raise BrokenStream("it ends too early")


def _gzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    return _inflate(chunks, 32 + zlib.MAX_WBITS)


def _deflate(chunks: Iterator[bytes]) -> Iterator[bytes]:
    # Many servers leave out the zlib header that the standard asks for.
    first = next(chunks)
    has_header = first[:1] != b"" and first[0] & 0x0F == 8 and int.from_bytes(first[:2]) % 31 == 0
    return _inflate(chain([first], chunks), zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)


def _brotli(chunks: Iterator[bytes]) -> Iterator[bytes]:
    stream = brotli.Decompressor()
    for data in chunks:
        piece = stream.process(data, output_buffer_limit=MB)
        while piece:
            yield piece
            piece = b"" if stream.is_finished() else stream.process(b"", output_buffer_limit=MB)
    if not stream.is_finished():
        raise BrokenStream("it ends too early")


def _zstd(chunks: Iterator[bytes]) -> Iterator[bytes]:
    stream = zstd.ZstdDecompressor()
    for data in chunks:
        while data or not (stream.needs_input or stream.eof):
            if stream.eof:
                stream = zstd.ZstdDecompressor()
            yield stream.decompress(data, MB)
            data = stream.unused_data
    if not stream.eof:
        raise BrokenStream("it ends too early")


_DECODERS: dict[str, Callable[[Iterator[bytes]], Iterator[bytes]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
