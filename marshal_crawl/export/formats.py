"""Write rows in the text formats: JSON Lines, JSON, CSV and XML."""

import codecs
import csv
import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import IO, Any, Protocol
from xml.sax.saxutils import escape

import orjson

from marshal_crawl.errors import OutputError
from marshal_crawl.model.tables import Column, Row

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")  # noqa: RUF001 (spreadsheets take both widths)
_PLAIN_NUMBER = re.compile(r"[-+](?:\d+|[.,]\d+)(?:[.,]\d+)*(?:[eE][-+]?\d+)?%?", re.ASCII)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
# A parser would read a bare carriage return as a line feed.
_KEEP_RETURNS = {"\r": "&#13;"}


def json_cell(value: Any) -> str:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, Decimal):
        return str(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def json_line(value: Any) -> bytes:
    return orjson.dumps(value, default=json_cell, option=orjson.OPT_APPEND_NEWLINE)


def as_text(value: Any) -> str:
    """Return a value as it stands in a cell: bytes as base64, and a list as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bytes | Decimal):
        return json_cell(value)
    return value.isoformat() if isinstance(value, date) else json_line(value)[:-1].decode()


def csv_cell(value: Any) -> str:
    """Return a cell, with an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return as_text(value)
    return "'" + value if _FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value) else value


def xml_cell(value: Any) -> str:
    """Return a cell that is not yet escaped. Characters that XML cannot hold become U+FFFD."""
    return _NOT_IN_XML.sub("\ufffd", as_text(value))


def read_moment(text: str) -> date:
    """Return the day, or the day and time, that a row gives in ISO 8601."""
    return date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)


class Format(Protocol):
    def write(self, rows: Iterable[Row]) -> None: ...

    def finish(self) -> None: ...


MakeFormat = Callable[[IO[bytes], Sequence[Column]], Format]


class _Encoded:
    """Takes text for a stream. A file that is appended to gets no second byte-order mark."""

    def __init__(self, stream: IO[bytes], encoding: str, errors: str = "strict") -> None:
        self._stream, self._encoding = stream, encoding
        self._encoder = codecs.getincrementalencoder(encoding)(errors)
        if stream.seekable() and stream.tell():
            self._encoder.encode("")

    def write(self, text: str) -> None:
        try:
            self._stream.write(self._encoder.encode(text))
        except UnicodeEncodeError as error:
            raise OutputError(
                f"The encoding {self._encoding} has no {error.object[error.start]!r}. "
                "Set FEED_EXPORT_ENCODING to utf-8."
            ) from None


class JsonLines:
    def __init__(
        self, stream: IO[bytes], columns: Sequence[Column], encoding: str = "utf-8"
    ) -> None:
        self._stream, self._text = stream, _Encoded(stream, encoding)
        self._encoding = codecs.lookup(encoding).name

    def write(self, rows: Iterable[Row]) -> None:
        if self._encoding == "utf-8":
            self._stream.writelines(map(json_line, rows))
        else:
            for row in rows:
                self._put(json_line(row).decode())

    def finish(self) -> None:
        pass

    @staticmethod
    def escape(text: str) -> str:
        return orjson.dumps(text)[1:-1].decode()

    def _put(self, text: str) -> None:
        try:
            text.encode(self._encoding)
        except UnicodeEncodeError:
            text = _NOT_ASCII.sub(lambda letters: json.dumps(letters[0])[1:-1], text)
        self._text.write(text)


class Json(JsonLines):
    def __init__(
        self, stream: IO[bytes], columns: Sequence[Column], encoding: str = "utf-8", indent: int = 0
    ) -> None:
        super().__init__(stream, columns, encoding)
        self._indent, self._separator = indent, "\n"
        self._put("[")

    def write(self, rows: Iterable[Row]) -> None:
        for row in rows:
            text = json_line(row)[:-1].decode()
            if self._indent > 0:
                text = json.dumps(json.loads(text), indent=self._indent, ensure_ascii=False)
            self._put(self._separator + text)
            self._separator = ",\n"

    def finish(self) -> None:
        self._put("\n]\n")


class Csv:
    """Writes CSV, by default with the byte-order mark by which Excel knows UTF-8."""

    def __init__(
        self,
        stream: IO[bytes],
        columns: Sequence[Column],
        encoding: str = "utf-8-sig",
        *,
        include_headers_line: bool = True,
        errors: str = "strict",
        **dialect: Any,
    ) -> None:
        self._names = [column.name for column in columns]
        self._writer = csv.writer(_Encoded(stream, encoding, errors), **dialect)
        if include_headers_line and columns:
            self._writer.writerow(map(csv_cell, self._names))

    def write(self, rows: Iterable[Row]) -> None:
        self._writer.writerows([csv_cell(row.get(name)) for name in self._names] for row in rows)

    def finish(self) -> None:
        pass

    @staticmethod
    def escape(text: str) -> str:
        return text.replace('"', '""')


class Xml:
    """Writes the shape of Scrapy's XML feeds: `items`, `item`, and an element for each column."""

    def __init__(
        self,
        stream: IO[bytes],
        columns: Sequence[Column],
        encoding: str = "utf-8",
        root_element: str = "items",
        item_element: str = "item",
    ) -> None:
        self._text = _Encoded(stream, encoding, "xmlcharrefreplace")
        self._root, self._item = root_element, item_element
        declared = "utf-8" if codecs.lookup(encoding).name == "utf-8-sig" else encoding
        self._text.write(f'<?xml version="1.0" encoding="{declared}"?>\n<{self._root}>\n')

    def write(self, rows: Iterable[Row]) -> None:
        for row in rows:
            cells = (f"<{k}>{self.escape(v)}</{k}>" for k, v in row.items())
            self._text.write(f"<{self._item}>{''.join(cells)}</{self._item}>\n")

    def finish(self) -> None:
        self._text.write(f"</{self._root}>\n")

    @staticmethod
    def escape(value: Any) -> str:
        return escape(xml_cell(value), _KEEP_RETURNS)
