"""Reading the records that were sent to this server, as a table."""

from collections.abc import Iterator

import orjson

from marshal_crawl.model.tables import Column, Row, Table
from marshal_crawl.model.theme import URL_COLUMN
from marshal_crawl.store.database import Database


def uploaded_table(db: Database, theme: str) -> Table:
    """Result files carry no types, so every column is text."""
    sql = "SELECT name FROM uploaded_field WHERE theme = ? ORDER BY name"
    names = dict.fromkeys([*(name for (name,) in db.query(sql, (theme,))), URL_COLUMN])
    return Table(theme, tuple(map(Column, names)))


def read_uploaded(db: Database, theme: str, after: int) -> Iterator[tuple[int, Row]]:
    """Each record with its cursor, in the order of arrival. It has the fields that it came with."""
    sql = """SELECT sequence, fields, url FROM uploaded_record
        WHERE theme = ? AND sequence > ? AND gone = 0 ORDER BY sequence LIMIT 500"""
    while rows := db.query(sql, (theme, after)):
        for sequence, fields, url in rows:
            yield sequence, {URL_COLUMN: url, **orjson.loads(fields)}
        after = rows[-1][0]
