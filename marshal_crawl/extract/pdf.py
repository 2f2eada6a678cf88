"""Read the text of PDFs, in a child process: PDFium is not thread-safe, and may crash or hang."""

import atexit
import faulthandler
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import NamedTuple

import orjson

from marshal_crawl.children import start_child
from marshal_crawl.model.limits import MB, limit_exceeded, limits

_MEMORY_BYTES = 4096 * MB
# What a PDF may have before its signature, as its readers allow.
HEADER_BYTES = 1024
# PDFium joins a word that was hyphenated at a line's end, and marks the place.
_MARKS = dict.fromkeys((0, 2, 0xFFFE))


class Pdf(NamedTuple):
    title: str | None
    text: str


class UnreadablePdf(Exception):
    """The message says why the file gives no text."""


def is_pdf(start: bytes) -> bool:
    """Tell whether a binary body that starts with these bytes is a PDF."""
    return b"%PDF-" in start[:HEADER_BYTES] and not start.startswith(b"PK")


def read_pdf(data: bytes, seconds: float | None = None) -> Pdf:
    """Return a PDF's title and text, or raise `UnreadablePdf`. Any thread may call this."""
    reply = _reader.ask(data, seconds or limits().pdf_seconds)
    if not reply.endswith(b"\n"):
        raise UnreadablePdf(limit_exceeded("pdf_seconds", "It broke the reader, or took too long"))
    title, text, problem = orjson.loads(reply)
    if problem:
        raise UnreadablePdf(problem)
    return Pdf(title, text)


class _Reader:
    """Starts the child at first need, and again after a file has ended it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def ask(self, data: bytes, seconds: float) -> bytes:
        with self._lock:
            if self._child is None or self._child.poll() is not None:
                self._stop()
                self._child = start_child(__name__, None, subprocess.PIPE)
            child, reply = self._child, b""
            assert child.stdin and child.stdout
            try:
                with suppress(OSError):
                    child.stdin.writelines([orjson.dumps([len(data), seconds]), b"\n", data])
                    child.stdin.flush()
                    reply = child.stdout.readline()
            finally:
                # A late reply must not be taken for the next file's.
                if not reply.endswith(b"\n"):
                    self._stop()
            return reply

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(OSError), child:
                child.kill()


_reader = _Reader()


def main() -> None:
    """Answer each file on standard input with a line of JSON, until that input ends."""
    # A signal to the whole group is the parent's to handle, and no fault of the file in hand.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # It is lower already.
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    import pypdfium2  # noqa: F401 (outside any file's time)

    requests, nowhere = sys.stdin.buffer, os.open(os.devnull, os.O_WRONLY)
    requests.readline()
    while line := requests.readline():
        size, seconds = orjson.loads(line)
        data = requests.read(size)
        # This timer ends the process even inside PDFium, and after the parent was killed.
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        reply = orjson.dumps(_read(data), option=orjson.OPT_APPEND_NEWLINE)
        faulthandler.cancel_dump_traceback_later()
        try:
            sys.stdout.buffer.write(reply)
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            os._exit(0)


def _read(data: bytes) -> tuple[str | None, str, str | None]:
    """Return the title, the text, and why there is none."""
    import pypdfium2 as pdfium

    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        locked = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        return None, "", "It is encrypted" if error.err_code in locked else "It is damaged"
    lines: list[str] = []
    title = ""
    with document:
        for number in range(len(document)):
            # A damaged page leaves the others readable.
            with suppress(pdfium.PdfiumError):
                page = document[number]
                lines += page.get_textpage().get_text_range().translate(_MARKS).splitlines()
                page.close()
        with suppress(UnicodeError):
            title = " ".join(document.get_metadata_value("Title").translate(_MARKS).split())
    text = "\n".join(filter(None, map(str.strip, lines)))
    return title or None, text, None if text else "It has no text, as when it is scanned"
