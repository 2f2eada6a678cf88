"""One statement for many rows, in one call: the server goes through arrays of the values.

Sending row by row costs several times as much, on both sides.
"""

import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import psycopg
from psycopg.adapt import Dumper
from psycopg.pq import ExecStatus, Format

from marshal_crawl.model.limits import MB
from marshal_crawl.store.database import Parameters
from marshal_crawl.store.postgres.dialect import numbered, translated

_BYTES_AT_ONCE = 8 * MB
_ROWS_AT_ONCE = 2000
_PLAIN_VALUES = re.compile(r"VALUES\s*\(([?\d,\s]+)\)")
_NULL = b"\xff" * 4
_length = struct.Struct("!i").pack
_array_header = struct.Struct("!iiIii").pack


def _numbers(form: str) -> Callable[[Sequence[Any]], list[bytes]]:
    pack, size = struct.Struct(f"!i{form}").pack, struct.calcsize(f"!{form}")
    return lambda values: [_NULL if value is None else pack(size, value) for value in values]


def _blobs(values: Sequence[bytes | None]) -> list[bytes]:
    return [part for v in values for part in ((_NULL,) if v is None else (_length(len(v)), v))]


def _texts(values: Sequence[str | None]) -> list[bytes]:
    return _blobs([None if v is None else v.replace("\0", "\ufffd").encode() for v in values])


# psycopg's own arrays look at each element's type, which takes five times as long.
_ELEMENTS: dict[str, Callable[[Sequence[Any]], list[bytes]]] = {
    "int8": _numbers("q"),
    "int4": _numbers("i"),
    "float8": _numbers("d"),
    "bytea": _blobs,
    "text": _texts,
}


class Array:
    """In the binary form of the wire. The function that it goes to says of which type."""

    def __init__(self, kind: psycopg.types.TypeInfo, values: Sequence[Any]) -> None:
        header = _array_header(1, 1, kind.oid, len(values), 1)
        self.data = b"".join([header, *_ELEMENTS[kind.name](values)])


class _ArrayDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: Array) -> bytes:
        return obj.data


class Bulk:
    """Belongs to one connection, since its functions are temporary."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._calls: dict[str, tuple[str, list[psycopg.types.TypeInfo]]] = {}
        connection.adapters.register_dumper(Array, _ArrayDumper)

    def execute(self, sql: str, rows: Iterable[Parameters]) -> None:
        for some in _portions(rows):
            if sql not in self._calls:
                self._calls[sql] = self._define(sql)
            call, kinds = self._calls[sql]
            columns = zip(kinds, zip(*some, strict=True), strict=True)
            self._connection.execute(call, [Array(*column) for column in columns])

    def forget(self) -> None:
        """A rollback takes with it the functions that its transaction made."""
        self._calls.clear()

    def _define(self, sql: str) -> tuple[str, list[psycopg.types.TypeInfo]]:
        kinds = self._parameter_types(sql)
        name = f"pg_temp.many_{hash(sql) % 2**63}"
        numbers = range(1, len(kinds) + 1)
        arrays = ", ".join(f"${n}" for n in numbers)
        rows = f"unnest({arrays}) AS given({', '.join(f'p{n}' for n in numbers)})"
        body = f"FOR one IN SELECT * FROM {rows} LOOP {numbered(sql, 'one.p{}')}; END LOOP;"
        if (values := _PLAIN_VALUES.search(sql)) and values[0].count("?") == len(kinds):
            select = f"SELECT {numbered(values[1], 'given.p{}')} FROM {rows}"
            at_once = sql.replace(values[0], select)
            # One INSERT may not update a row twice.
            in_turn = f"EXCEPTION WHEN cardinality_violation THEN {body}"
            body = f"{at_once}; {in_turn if 'DO UPDATE' in sql else ''}"
        self._connection.execute(
            f"""CREATE OR REPLACE FUNCTION {name}({", ".join(f"{k.name}[]" for k in kinds)})
            RETURNS void LANGUAGE plpgsql AS $body$ DECLARE one record; BEGIN {body} END $body$"""
        )
        return f"SELECT {name}({arrays})", kinds

    def _parameter_types(self, sql: str) -> list[psycopg.types.TypeInfo]:
        wire = self._connection.pgconn
        result = wire.prepare(b"", translated(sql).encode())
        if result.status == ExecStatus.COMMAND_OK:
            result = wire.describe_prepared(b"")
        if result.status != ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)
        types = self._connection.adapters.types
        return [types[result.param_type(n)] for n in range(result.nparams)]


def _portions(rows: Iterable[Parameters]) -> Iterator[list[Parameters]]:
    """A row's last value is the one that may be large."""
    some: list[Parameters] = []
    size = 0
    for row in rows:
        some.append(row)
        size += len(row[-1]) if isinstance(row[-1], bytes | str) else 0
        if size > _BYTES_AT_ONCE or len(some) == _ROWS_AT_ONCE:
            yield some
            some, size = [], 0
    if some:
        yield some
