"""Write rows whose cells may be too large for memory.

A text format writes a short mark for such a cell, and its pieces take the mark's place on the way
to the file. Other formats get the cell whole.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from io import RawIOBase
from typing import IO, Any, cast

from marshal_crawl.export.formats import Format, MakeFormat
from marshal_crawl.model.body import LargeCell
from marshal_crawl.model.tables import Column, Row, Type


def with_large_cells(
    make_format: MakeFormat, stream: IO[bytes], columns: Sequence[Column]
) -> Format:
    """Return the format, made to take a `LargeCell` if one of the columns can have any."""
    if not any(column.type is Type.BYTES or column.name == "Content" for column in columns):
        return make_format(stream, columns)
    return _LargeCells(make_format, stream, columns)


class _LargeCells:
    def __init__(
        self, make_format: MakeFormat, stream: IO[bytes], columns: Sequence[Column]
    ) -> None:
        escape = getattr(make_format, "escape", None)
        self._splicer = escape and _Splicer(stream, escape)
        self._format = make_format(cast("IO[bytes]", self._splicer or stream), columns)

    def write(self, rows: Iterable[Row]) -> None:
        self._format.write(map(self._small, rows))

    def finish(self) -> None:
        self._format.finish()

    def _small(self, row: Row) -> Row:
        if LargeCell not in map(type, row.values()):
            return row
        small = self._splicer.mark if self._splicer else LargeCell.whole
        return {k: small(v) if isinstance(v, LargeCell) else v for k, v in row.items()}


class _Splicer(RawIOBase):
    """Passes UTF-8 on to a stream, with each mark replaced."""

    def __init__(self, stream: IO[bytes], escape: Callable[[str], str]) -> None:
        self._stream, self._escape = stream, escape
        self._marked: dict[bytes, Iterable[str]] = {}

    def mark(self, cell: LargeCell) -> str:
        """Return what stands for the cell. Its true start lets CSV guard against a formula."""
        pieces = cell.pieces()
        start = next(pieces, "")
        # The comma makes CSV put quotes around it.
        mark = f",{os.urandom(16).hex()}"
        self._marked[mark.encode()] = pieces
        return start + mark

    def write(self, data: Any) -> int:
        parts = re.split(b"(%b)" % b"|".join(self._marked), data) if self._marked else [data]
        for part in parts:
            if self._marked and part in self._marked:
                self._stream.writelines(self._escape(p).encode() for p in self._marked.pop(part))
            else:
                self._stream.write(part)
        return len(data)
