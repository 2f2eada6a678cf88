"""Read a theme's records in force."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import orjson

from marshal_crawl.model.body import Body
from marshal_crawl.model.tables import Column, Row, Type
from marshal_crawl.model.themes.theme import URL_COLUMN
from marshal_crawl.store.bodies import attachment_id, open_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.themes import stored_theme
from marshal_crawl.store.urls import find_urls

_AT_ONCE = 500
_STORED_AS: dict[Type, tuple[type, ...]] = {
    Type.NUMBER: (int, float),
    Type.BOOLEAN: (bool,),
    Type.BYTES: (dict,),
}


def count_records(db: Database, theme: str) -> int:
    sql = "SELECT count(*) FROM current_record WHERE theme = ? AND gone = 0"
    return int(db.scalar(sql, (theme,)))


def read_records(
    db: Database, theme: str, after: int = 0, *, with_files: bool = True
) -> Iterator[tuple[int, Row]]:
    """Yield each record with its cursor. A file is its bytes, or else what `file_body` takes."""
    row_of = _row_maker(db, theme, with_files)
    sql = """SELECT id, fields, url FROM current_record
        WHERE theme = ? AND id > ? AND gone = 0 ORDER BY id LIMIT ?"""
    while rows := db.query(sql, (theme, after, _AT_ONCE)):
        yield from ((record_id, row_of(fields, url)) for record_id, fields, url in rows)
        after = rows[-1][0]


def records_in_order(db: Database, theme: str) -> Iterator[Row]:
    """Yield the records in the site's order, whichever clue answered first. One call at a time."""
    row_of = _row_maker(db, theme)
    # The order is fixed at one moment, so a crawl that moves a record neither loses nor doubles it.
    db.execute(
        """CREATE TEMP TABLE IF NOT EXISTS ordered (
            page BIGINT, place BIGINT, id BIGINT, PRIMARY KEY (page, place, id))"""
    )
    db.execute("DELETE FROM ordered")
    db.execute(
        """INSERT INTO ordered SELECT pages.position, r.place, r.id FROM (
            SELECT p.id, row_number() OVER (
                ORDER BY length(c.url), c.url, p.crawl_id DESC, p.number, p.id) AS position
            FROM clue c CROSS JOIN theme_page p WHERE c.theme = ? AND p.clue_id = c.id
        ) AS pages CROSS JOIN current_record r WHERE r.page_id = pages.id AND r.gone = 0""",
        (theme,),
    )
    places = f"""SELECT page, place, id FROM ordered WHERE (page, place, id) > (?, ?, ?)
        ORDER BY page, place, id LIMIT {_AT_ONCE}"""
    records = "SELECT id, fields, url FROM current_record WHERE id IN ({})"
    after = (0, 0, 0)
    while rows := db.query(places, after):
        ids, after = [row[-1] for row in rows], rows[-1]
        found = {row[0]: row[1:] for row in db.query_among(records, (), ids)}
        yield from (row_of(*found[each]) for each in ids if each in found)


def records_of_clues(db: Database, theme: str, urls: Collection[str]) -> dict[str, list[Row]]:
    """Return the records in force that each of these clues gave, if it gave any."""
    row_of = _row_maker(db, theme)
    sql = """SELECT k.url, r.page_id, r.place, r.fields, r.url FROM clue k
        CROSS JOIN showing s CROSS JOIN current_record r
        WHERE k.theme = ? AND k.url_id IN ({}) AND s.clue_id = k.id AND s.is_absent = 0
            AND r.id = s.record_id AND r.gone = 0"""
    found: dict[str, list[Row]] = {}
    url_ids = list(find_urls(db, urls).values())
    for clue, *_, fields, url in sorted(db.query_among(sql, (theme,), url_ids)):
        found.setdefault(clue, []).append(row_of(fields, url))
    return found


def _row_maker(db: Database, theme: str, with_files: bool = True) -> Callable[[str, str], Row]:
    columns = stored_theme(db, theme).table.columns[:-1]
    files = [column.name for column in columns if with_files and column.type is Type.BYTES]

    def row_of(fields: str, url: str) -> Row:
        row = shaped(columns, fields)
        for name in files:
            row[name] = _bytes(db, row[name])
        row[URL_COLUMN] = url
        return row

    return row_of


def shaped(columns: tuple[Column, ...], fields: str) -> Row:
    """Give a record the theme's present fields, whichever version of the theme extracted it."""
    stored = orjson.loads(fields)
    return {column.name: _shaped(column, stored.get(column.name)) for column in columns}


def file_body(db: Database, file: dict[str, str]) -> Body:
    return open_body(db, attachment_id(db, bytes.fromhex(file["digest"])))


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
        return [file_body(db, each).read() for each in value]
    return value and file_body(db, value).read()


def last_cursor(db: Database, theme: str) -> int:
    return db.scalar("SELECT last_change FROM theme WHERE name = ?", (theme,)) or 0
