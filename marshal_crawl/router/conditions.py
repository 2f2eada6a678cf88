"""A query's `where`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from marshal_crawl.model import values
from marshal_crawl.model.protocol import Code
from marshal_crawl.model.tables import Column, Row, Table, Type
from marshal_crawl.router.request import bad_request, refused_as

_READERS: dict[Type, Callable[[str], Any]] = {
    Type.INTEGER: int,
    Type.NUMBER: float,
    Type.BOOLEAN: values.boolean,
}
_KINDS = {Type.INTEGER: (int, float), Type.NUMBER: (int, float), Type.BOOLEAN: (bool,)}


def read_conditions(table: Table, where: dict[str, Any]) -> dict[Column, Any]:
    conditions: dict[Column, Any] = {}
    for name, value in where.items():
        with refused_as(Code.UNKNOWN_COLUMN):
            column = table.column(name)
        if column in conditions:
            raise bad_request(f"where names {column.name} twice.")
        conditions[column] = _value(column, value)
    return conditions


def _value(column: Column, value: Any) -> Any:
    if value is None or type(value) in _KINDS.get(column.type, ()):
        return value
    if column.type is Type.BYTES:
        raise bad_request(f"where cannot compare the bytes of {column.name}; MD5 stands for them.")
    if isinstance(value, str):
        # Some clients can only send text.
        try:
            return _READERS[column.type](value) if column.type in _READERS else value
        except ValueError:
            pass
    raise bad_request(f"where.{column.name} must be null or of the type {column.type}.")


def matching(
    rows: Iterable[Row], conditions: dict[Column, Any], columns: tuple[Column, ...]
) -> Iterator[Row | None]:
    """Each row with just these columns, or None in its place if it fails a condition."""
    wanted = [(column.name, value) for column, value in conditions.items()]
    names = [column.name for column in columns]
    for row in rows:
        fits = all(row[name] == value for name, value in wanted)
        yield {name: row[name] for name in names} if fits else None
