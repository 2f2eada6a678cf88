"""Open the file that is sent, and the file that takes the answer."""

import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from marshal_crawl.download.compression import BrokenStream, decompress
from marshal_crawl.export.whole_file import WholeFile, writing
from marshal_crawl.file_post.errors import PostErrorCode, failed
from marshal_crawl.file_post.transfer import Sink, too_large
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.limits import limits

STANDARD_STREAM = "-"


@contextmanager
def open_upload(name: str) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        try:
            is_piped = name == STANDARD_STREAM
            file: IO[bytes] = (
                sys.stdin.buffer if is_piped else stack.enter_context(Path(name).open("rb"))
            )
            if is_piped or not file.seekable():
                # Many servers refuse a body whose length is not stated first.
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
        except OSError as error:
            message = f"Cannot read {name}: {error.strerror}. Check the path of the file to send."
            raise failed(PostErrorCode.FILE_UNREADABLE, message) from None
        yield file


class ResponseFile:
    """Opened before the POST, so that an answer with no place to go is never asked for."""

    def __init__(self, name: str, xhtml: bool) -> None:
        self._name = name
        self._xhtml = xhtml
        self._file = None if name == STANDARD_STREAM else WholeFile(Path(name))
        self._stream = self._file.stream if self._file else sys.stdout.buffer
        self._held: Body | None = None
        self.limit = "xhtml_bytes" if xhtml else "post_answer_bytes"
        self.size = 0

    def sink_for(self, answer: FetchResult) -> Sink:
        if self._file and not self._xhtml and not answer.header("content-encoding"):
            return self._write
        self._held = Body()
        return self._held.write

    def commit(self, answer: FetchResult) -> None:
        for piece in self._converted(self._held, answer) if self._held else ():
            self._write(piece)
        with writing(self._name):
            self._stream.flush()
        if self._file:
            self._file.commit()

    def close(self) -> None:
        if self._file:
            self._file.discard()

    def _write(self, data: bytes) -> None:
        with writing(self._name):
            self._stream.write(data)
        self.size += len(data)

    def _converted(self, packed: Body, answer: FetchResult) -> Iterable[bytes]:
        max_bytes = getattr(limits(), self.limit)
        try:
            body = decompress(packed, answer.header("content-encoding") or "", max_bytes)
        except BrokenStream as error:
            message = f"The compressed answer is broken: {error}. Check the server's log."
            raise failed(PostErrorCode.BROKEN_ANSWER, message) from None
        if body is None:
            raise too_large(self.limit)
        if not self._xhtml:
            return body.chunks()
        from marshal_crawl.file_post.xhtml import to_xhtml

        return to_xhtml(body.read(), answer.charset, answer.media_type)
