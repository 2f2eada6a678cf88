"""Write rows as Parquet, with a type for each column."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow
import pyarrow.ipc
import pyarrow.parquet

from marshal_crawl.export.formats import json_line, read_moment
from marshal_crawl.model.limits import MB
from marshal_crawl.model.tables import Column, Row, Type

_GROUP_ROWS = 50_000
_GROUP_BYTES = 32 * MB
_DAY, _LOCAL, _INSTANT = pyarrow.date32(), pyarrow.timestamp("us"), pyarrow.timestamp("us", "UTC")
_TYPES = {
    Type.TEXT: pyarrow.string(),
    Type.INTEGER: pyarrow.int64(),
    Type.NUMBER: pyarrow.float64(),
    Type.BOOLEAN: pyarrow.bool_(),
    Type.TIME: pyarrow.timestamp("ms", tz="UTC"),
    Type.DATE: pyarrow.string(),
    Type.BYTES: pyarrow.binary(),
}


class Parquet:
    """Writes groups of rows. With date fields they wait on disk, until all dates show the type."""

    def __init__(self, stream: IO[bytes], columns: Sequence[Column]) -> None:
        self._stream, self._columns = stream, columns
        self._schema = pyarrow.schema([_field(each, _TYPES[each.type]) for each in columns])
        self._times = [column.name for column in columns if column.type is Type.TIME]
        self._texts = [column for column in columns if column.type in (Type.TEXT, Type.DATE)]
        self._date_types: dict[str, set[Any]] = {
            column.name: set() for column in columns if column.type is Type.DATE
        }
        self._waiting = TemporaryFile() if self._date_types else None  # noqa: SIM115
        self._writer: Any = None
        self._rows: list[Row] = []
        self._size = 0

    def write(self, rows: Iterable[Row]) -> None:
        for row in rows:
            times = {n: datetime.fromisoformat(row[n]) for n in self._times if row.get(n)}
            texts = {each.name: _as_text(row.get(each.name), each.many) for each in self._texts}
            for name, types in self._date_types.items():
                values = texts[name] if isinstance(texts[name], list) else [texts[name]]
                types.update(_date_type(each) for each in values if each is not None)
            self._rows.append(row | times | texts)
            self._size += sum(len(each) for each in row.values() if isinstance(each, str | bytes))
            if len(self._rows) >= _GROUP_ROWS or self._size >= _GROUP_BYTES:
                self._write_group()

    def finish(self) -> None:
        self._write_group()
        self._writer.close()
        if self._waiting:
            with self._waiting:
                self._waiting.seek(0)
                self._write_with_dates(pyarrow.ipc.open_stream(self._waiting))

    def _write_group(self) -> None:
        if self._writer is None and self._waiting:
            self._writer = pyarrow.ipc.new_stream(self._waiting, self._schema)
        elif self._writer is None:
            self._writer = pyarrow.parquet.ParquetWriter(self._stream, self._schema)
        self._writer.write_table(pyarrow.Table.from_pylist(self._rows, self._schema))
        self._rows, self._size = [], 0

    def _write_with_dates(self, groups: Iterable[Any]) -> None:
        schema, kinds = self._schema, {}
        for place, column in enumerate(self._columns):
            if (seen := self._date_types.get(column.name)) is not None:
                # No type holds times both with and without a zone, so those stay text.
                for kind, holds in (
                    (_DAY, {_DAY}),
                    (_LOCAL, {_DAY, _LOCAL}),
                    (_INSTANT, {_INSTANT}),
                ):
                    if seen <= holds:
                        schema, kinds[place] = schema.set(place, _field(column, kind)), kind
                        break
        with pyarrow.parquet.ParquetWriter(self._stream, schema) as writer:
            for group in groups:
                arrays = group.columns
                for place, kind in kinds.items():
                    values = [_as_date(each, kind) for each in arrays[place].to_pylist()]
                    arrays[place] = pyarrow.array(values, schema.field(place).type)
                writer.write_batch(pyarrow.record_batch(arrays, schema=schema))


def _field(column: Column, kind: Any) -> Any:
    return pyarrow.field(column.name, pyarrow.list_(kind) if column.many else kind)


def _as_text(value: Any, many: bool = False) -> Any:
    """Return the value as text: a user's function may give a column values of several types."""
    if value is None or isinstance(value, str):
        return value
    return [_as_text(each) for each in value] if many else json_line(value)[:-1].decode()


def _date_type(text: str) -> Any:
    try:
        moment = read_moment(text)
    except ValueError:
        return pyarrow.string()
    return (_INSTANT if moment.tzinfo else _LOCAL) if isinstance(moment, datetime) else _DAY


def _as_date(value: Any, kind: Any) -> Any:
    if not isinstance(value, str):
        return value and [_as_date(each, kind) for each in value]
    return date.fromisoformat(value) if kind == _DAY else datetime.fromisoformat(value)
