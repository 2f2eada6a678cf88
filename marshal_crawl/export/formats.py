"""The text formats."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import IO, Protocol
from xml.sax.saxutils import escape

from marshal_crawl.export.cells import csv_cell, json_line, xml_cell
from marshal_crawl.model.tables import Column, Row

# A parser would read a bare carriage return as a line feed.
_KEEP_RETURNS = {"\r": "&#13;"}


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
