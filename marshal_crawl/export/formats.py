"""Write rows in the text formats: JSON Lines, JSON, CSV and XML."""

import csv
import io
import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from typing import IO, Any, Protocol
from xml.sax.saxutils import escape

import orjson

from marshal_crawl.model.tables import Column, Row

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")  # noqa: RUF001 (spreadsheets take both widths)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A parser would read a bare carriage return as a line feed.
_KEEP_RETURNS = {"\r": "&#13;"}


def json_cell(value: Any) -> str:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    raise TypeError(f"{type(value).__name__} has no JSON form")


def json_line(value: Any) -> bytes:
    return orjson.dumps(value, default=json_cell, option=orjson.OPT_APPEND_NEWLINE)


def csv_cell(value: Any) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    return _text(value)


def xml_cell(value: Any) -> str:
    """Not yet escaped. Characters that XML cannot hold become U+FFFD."""
    return _NOT_IN_XML.sub("\ufffd", value) if isinstance(value, str) else _text(value)


def _text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bytes):
        return json_cell(value)
    return orjson.dumps(value, default=json_cell).decode()


class Format(Protocol):
    def write(self, rows: Iterable[Row]) -> None: ...

    def finish(self) -> None: ...


class JsonLines:
    def __init__(self, stream: IO[bytes], columns: Sequence[Column]) -> None:
        self._stream = stream

    def write(self, rows: Iterable[Row]) -> None:
        self._stream.writelines(map(json_line, rows))

    def finish(self) -> None:
        pass


class Json:
    def __init__(self, stream: IO[bytes], columns: Sequence[Column]) -> None:
        self._stream = stream
        self._separator = b"\n"
        stream.write(b"[")

    def write(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self._stream.write(self._separator + json_line(row)[:-1])
            self._separator = b",\n"

    def finish(self) -> None:
        self._stream.write(b"\n]\n")


class Csv:
    def __init__(self, stream: IO[bytes], columns: Sequence[Column]) -> None:
        self._names = [column.name for column in columns]
        self._text = io.TextIOWrapper(stream, "utf-8", newline="", write_through=True)
        self._writer = csv.writer(self._text)
        self._writer.writerow(map(csv_cell, self._names))

    def write(self, rows: Iterable[Row]) -> None:
        self._writer.writerows([csv_cell(row.get(name)) for name in self._names] for row in rows)

    def finish(self) -> None:
        self._text.detach()


class Xml:
    """The shape of Scrapy's XML feeds: `items`, `item`, and an element for each column."""

    def __init__(self, stream: IO[bytes], columns: Sequence[Column]) -> None:
        self._stream = stream
        stream.write(b'<?xml version="1.0" encoding="utf-8"?>\n<items>\n')

    def write(self, rows: Iterable[Row]) -> None:
        for row in rows:
            cells = (f"<{k}>{escape(xml_cell(v), _KEEP_RETURNS)}</{k}>" for k, v in row.items())
            self._stream.write(f"<item>{''.join(cells)}</item>\n".encode())

    def finish(self) -> None:
        self._stream.write(b"</items>\n")
