"""Tell whether a body is HTML, text or binary, and decode its text as a browser would."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any

from frostwork import encoding

from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.signatures import file_kind

HTML_TYPES = ("text/html", "application/xhtml+xml")
_UNKNOWN_TYPES = ("", "unknown/unknown", "application/unknown", "*/*")
_TEXT_ENDINGS = ("xml", "json", "javascript", "ecmascript", "yaml", "x-sh")
_SNIFFED_BYTES = 1445
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_MARKUP = re.compile(
    rb"(\xef\xbb\xbf)?\s*<(!doctype html|!--|[a-z][a-z0-9]*[\s>]|\?xml[^>]*>\s*<(!doctype )?html)",
    re.IGNORECASE,
)
_WHITE_SPACE = re.compile(r"[ \t\n\r\f]+")


def is_html(answer: FetchResult, data: bytes) -> bool:
    media_type = answer.media_type
    if media_type in HTML_TYPES:
        # A download script that names no type sends its PDF, Office file or image as text/html.
        return not file_kind(data)
    return media_type in _UNKNOWN_TYPES and bool(_MARKUP.match(data))


def is_text(answer: FetchResult, data: bytes) -> bool:
    media_type = answer.media_type
    if media_type in HTML_TYPES:
        return is_html(answer, data)
    claims_text = media_type.startswith("text/") or media_type.endswith(_TEXT_ENDINGS)
    if not claims_text and media_type not in _UNKNOWN_TYPES:
        return False
    is_binary = file_kind(data) or _BINARY.search(data, 0, _SNIFFED_BYTES)
    return bool(encoding.bom_encoding(data)) or not is_binary


class Text:
    """A body's text, held as UTF-8, which is what the parser and the store both want."""

    def __init__(self, data: bytes, charset: str | None, url: str) -> None:
        self.encoding = encoding.detect_encoding(data, charset, url=url)
        text = encoding.decode(data, self.encoding)
        # With nothing replaced, encoding it would only give the same bytes again.
        is_valid_utf8 = self.encoding == "UTF-8" and "\ufffd" not in text
        utf8 = (data if is_valid_utf8 else text.encode()).removeprefix(BOM_UTF8)
        # SQL text ends at a NUL.
        self.utf8 = utf8.replace(b"\0", "\ufffd".encode())
        self._is_unchanged = self.utf8 == data

    def as_body(self, original: Body) -> Body:
        return original if self._is_unchanged else Body(self.utf8)


class LazyText(Text):
    """The text of an answer, which is read and decoded on first use."""

    def __init__(self, answer: FetchResult) -> None:
        self._answer = answer

    def __getattr__(self, name: str) -> Any:
        answer = self._answer
        super().__init__(answer.body.read() if answer.body else b"", answer.charset, answer.url)
        return object.__getattribute__(self, name)


def text_of_large(body: Body, charset: str | None, url: str) -> Body:
    """Return what `Text` would hold of a body, without having all of it in memory."""
    sample = next((lines for lines in _whole_lines(body) if not lines.isascii()), b"")
    name = encoding.detect_encoding(sample or body.head(_SNIFFED_BYTES), charset, url=url)
    if name.startswith("UTF-16"):  # Its bytes cannot be cut at a line feed.
        return Text(body.read(), charset, url).as_body(body)
    if all(Text(lines, name, url).utf8 == lines for lines in _whole_lines(body)):
        return body
    text = Body()
    for lines in _whole_lines(body):
        text.write(Text(lines, name, url).utf8)
    return text


def _whole_lines(body: Body) -> Iterator[bytes]:
    """Yield a body in pieces that end with a line, or else a word, so in no character's middle."""
    rest = b""
    for chunk in body.chunks():
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b" ") + 1 or chunk.rfind(b",") + 1
        if end:
            yield rest + chunk[:end]
            rest = b""
        rest += chunk[end:]
    yield rest


def fold_space(text: str) -> str:
    is_plain = text.isprintable() and "  " not in text
    return (text if is_plain else _WHITE_SPACE.sub(" ", text)).strip(" ")
