"""Reading the records in force."""

from collections.abc import Iterator
from typing import Any

import orjson

from marshal_crawl.model.tables import Column, Row, Type
from marshal_crawl.model.theme import URL_COLUMN
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.database import Database
from marshal_crawl.store.themes import stored_theme

_AT_ONCE = 500
_STORED_AS: dict[Type, tuple[type, ...]] = {Type.NUMBER: (int, float), Type.BYTES: (dict,)}


def read_records(db: Database, theme: str, after: int = 0) -> Iterator[tuple[int, Row]]:
    """Each record, after the cursor that goes on behind it. A file is given as its bytes."""
    columns = stored_theme(db, theme).table.columns[:-1]
    files = [column.name for column in columns if column.type is Type.BYTES]
    sql = """SELECT id, fields, url FROM current_record
        WHERE theme = ? AND id > ? AND gone = 0 ORDER BY id LIMIT ?"""
    while rows := db.query(sql, (theme, after, _AT_ONCE)):
        for record_id, fields, url in rows:
            row = shaped(columns, fields)
            for name in files:
                row[name] = _bytes(db, row[name])
            row[URL_COLUMN] = url
            yield record_id, row
        after = rows[-1][0]


def shaped(columns: tuple[Column, ...], fields: str) -> Row:
    """A record has the theme's present fields, whichever version of the theme extracted it."""
    stored = orjson.loads(fields)
    return {column.name: _shaped(column, stored.get(column.name)) for column in columns}


def file_bytes(db: Database, file: dict[str, str]) -> bytes:
    return read_body(db, bytes.fromhex(file["digest"]))


def _shaped(column: Column, value: Any) -> Any:
    if not isinstance(value, list):
        value = _of_type(column.type, value)
        return ([] if value is None else [value]) if column.many else value
    values = [each for each in (_of_type(column.type, one) for one in value) if each is not None]
    return values if column.many else next(iter(values), None)


def _of_type(kind: Type, value: Any) -> Any:
    if value is None or isinstance(value, _STORED_AS.get(kind, str)):
        return value
    if kind is Type.TEXT:
        return value["url"] if isinstance(value, dict) else str(value)
    return None


def _bytes(db: Database, value: Any) -> Any:
    if isinstance(value, list):
        return [file_bytes(db, each) for each in value]
    return value and file_bytes(db, value)
