"""Parquet, with a type for each column."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from marshal_crawl.export.formats import json_line
from marshal_crawl.model.limits import MB
from marshal_crawl.model.tables import Column, Row, Type

_GROUP_ROWS = 50_000
_GROUP_BYTES = 32 * MB
_TYPES = {
    Type.TEXT: pyarrow.string(),
    Type.INTEGER: pyarrow.int64(),
    Type.NUMBER: pyarrow.float64(),
    Type.BOOLEAN: pyarrow.bool_(),
    Type.TIME: pyarrow.timestamp("ms", tz="UTC"),
    Type.BYTES: pyarrow.binary(),
}


def _type_of(column: Column) -> pyarrow.DataType:
    return pyarrow.list_(_TYPES[column.type]) if column.many else _TYPES[column.type]


def _as_text(value: Any, many: bool = False) -> Any:
    """A user's function may give a column values of several types."""
    if value is None or isinstance(value, str):
        return value
    return [_as_text(each) for each in value] if many else json_line(value)[:-1].decode()


class Parquet:
    def __init__(self, stream: IO[bytes], columns: Sequence[Column]) -> None:
        self._schema = pyarrow.schema([(column.name, _type_of(column)) for column in columns])
        self._times = [column.name for column in columns if column.type is Type.TIME]
        self._texts = [c.name for c in columns if c.type is Type.TEXT]
        self._lists = {c.name for c in columns if c.many}
        self._stream = stream
        self._writer: pyarrow.parquet.ParquetWriter | None = None
        self._rows: list[Row] = []
        self._size = 0

    def write(self, rows: Iterable[Row]) -> None:
        for row in rows:
            times = {name: row[name] and datetime.fromisoformat(row[name]) for name in self._times}
            texts = {name: _as_text(row.get(name), name in self._lists) for name in self._texts}
            self._rows.append(row | times | texts)
            self._size += sum(len(each) for each in row.values() if isinstance(each, str | bytes))
            if len(self._rows) >= _GROUP_ROWS or self._size >= _GROUP_BYTES:
                self._write_group()

    def finish(self) -> None:
        self._write_group().close()

    def _write_group(self) -> pyarrow.parquet.ParquetWriter:
        if self._writer is None:
            self._writer = pyarrow.parquet.ParquetWriter(self._stream, self._schema)
        self._writer.write_table(pyarrow.Table.from_pylist(self._rows, self._schema))
        self._rows, self._size = [], 0
        return self._writer
