"""Read the seven tables and the skipped URLs. Each read is short, so none holds up a writer."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import repeat
from typing import Any

import orjson

from marshal_crawl.model.body import LargeCell
from marshal_crawl.model.tables import DOCUMENTS, HEADER, PAGE, SKIPPED, Column, Row, Source, Type
from marshal_crawl.model.times import local_iso
from marshal_crawl.store.bodies import PART_BYTES, open_body, read_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.columns import PARENT_JOIN, expression
from marshal_crawl.store.pages.documents import documents_of
from marshal_crawl.store.pages.selection import Selection

START = -1
_PAGES_AT_ONCE = 256
_RUN_ASSET = "asset a JOIN response r ON r.id = a.response_id WHERE a.run_id = ? AND a.key = ?"
_LATEST_ASSET = """latest_asset la JOIN asset a ON a.run_id = la.run_id AND a.key = la.key
    JOIN response r ON r.id = a.response_id WHERE la.account = ? AND la.key = ?"""
# A page's cursor, and its rows. Those with bodies are read as they are asked for.
PageRows = tuple[int, Iterator[Row] | Sequence[Row]]
Conversions = list[tuple[str, Callable[[Any], Any]]]
_SELECT = f"""
    SELECT u.url, v.skip, pu.url, v.rank
    FROM visit v LEFT JOIN url u ON u.id = v.url_id {PARENT_JOIN.format("v")}
    WHERE v.run_id = ? AND v.rank > ? AND v.skip IS NOT NULL ORDER BY v.rank LIMIT 1000"""


def read_rows(db: Database, selection: Selection) -> Iterator[Row]:
    for _, rows in read_pages(db, selection):
        yield from rows


def read_pages(db: Database, selection: Selection, after: int = START) -> Iterator[PageRows]:
    """Yield rows page by page, from behind the cursor `after`."""
    if selection.table is DOCUMENTS:
        return _document_rows(db, selection, after)
    read = _page_rows if selection.table is PAGE else _child_rows
    return read(db, selection, after)


def page_records(
    db: Database, selection: Selection, values: Sequence[str], after: int
) -> Iterator[tuple[Any, ...]]:
    """Yield these values for each page, and last its cursor."""
    source, parameters = selection.source()
    cursor = selection.cursor
    sql = (
        f"SELECT {', '.join([*values, cursor])} {source} AND {cursor} > ? ORDER BY {cursor} LIMIT ?"
    )
    while True:
        records = db.query(sql, [*parameters, after, _PAGES_AT_ONCE])
        yield from records
        if len(records) < _PAGES_AT_ONCE:
            return
        after = records[-1][-1]


def count_pages(db: Database, selection: Selection) -> int:
    source, parameters = selection.source()
    return int(db.scalar(f"SELECT count(*) {source}", parameters))


def visit_at(db: Database, selection: Selection, cursor: int) -> int | None:
    """Return the id of the visit that the table shows at this cursor."""
    source, parameters = selection.source()
    sql = f"SELECT v.id {source} AND {selection.cursor} = ?"
    visit_id: int | None = db.scalar(sql, [*parameters, cursor])
    return visit_id


def fetched_at(db: Database, selection: Selection) -> str | None:
    """Return when the first page's rows were fetched, or None if the table has none of it."""
    source, parameters = selection.source()
    time = db.scalar(f"SELECT v.fetched_at {source} LIMIT 1", parameters)
    return None if time is None else local_iso(time)


def _document_rows(db: Database, selection: Selection, after: int) -> Iterator[PageRows]:
    assert selection.run_id is not None
    names = [column.name for column in selection.columns]
    for rank, documents in documents_of(db, selection.run_id, after):
        yield rank, [{name: document.get(name) for name in names} for document in documents]


def _page_rows(db: Database, selection: Selection, after: int) -> Iterator[PageRows]:
    names = [column.name for column in selection.columns]
    conversions = _conversions(db, selection, selection.columns)
    # A column that a user's pipeline has added is only in the edits.
    values = [expression(each) if each in PAGE.columns else "NULL" for each in selection.columns]
    if PAGE.column("Redirects") in selection.columns:
        conversions.append(("Redirects", lambda stored: orjson.loads(stored)[0]))
    has_content = "Content" in names
    for record in page_records(db, selection, [*values, "v.edits", "r.body", "r.text"], after):
        row = _convert(dict(zip(names, record, strict=False)), conversions)
        if has_content and row["Content"] is not None:
            row["Content"] = _content(db, selection, record[-3], record[-2])
        if record[-4] is not None and not selection.raw_content:
            edits = orjson.loads(read_body(db, record[-4]))
            row |= {name: value for name, value in edits.items() if name in row}
        yield record[-1], (row,)


def with_added_columns(db: Database, selection: Selection) -> Selection:
    """Return a selection of Page's usual columns with those that pipelines have added."""
    if selection.table is not PAGE or selection.columns != PAGE.select(None):
        return selection
    source, parameters = selection.source()
    added: dict[str, None] = {}
    for (edits,) in db.query(f"SELECT v.edits {source} AND v.edits IS NOT NULL", parameters):
        added |= dict.fromkeys(orjson.loads(read_body(db, edits)))
    names = [name for name in added if all(name != column.name for column in PAGE.columns)]
    return replace(selection, columns=(*selection.columns, *map(Column, names)))


def _content(
    db: Database, selection: Selection, body_id: int, text_id: int | None
) -> str | bytes | LargeCell:
    if selection.raw_content:
        return _bytes(db, selection, body_id)
    data = _bytes(db, selection, text_id or body_id)
    if isinstance(data, LargeCell):
        return LargeCell(data.body, is_text=text_id is not None)
    return (b64encode(data) if text_id is None else data).decode()


def _bytes(db: Database, selection: Selection, body_id: int) -> bytes | LargeCell:
    if not selection.large_cells:
        return read_body(db, body_id)
    body = open_body(db, body_id)
    return LargeCell(body, is_bytes=True) if body.size > PART_BYTES else body.read()


def _child_rows(db: Database, selection: Selection, after: int) -> Iterator[PageRows]:
    table, columns = selection.table, selection.columns
    in_run = selection.run_id is not None
    asset_columns = [column for column in columns if column.source is Source.ASSET]
    conversions = _conversions(db, selection, asset_columns)
    names = [column.name for column in columns]
    # Each row is picked from: Url, Position, the element's values, the asset's key and its values.
    layout = ["Url", "Position", *table.element_fields, "key", *(c.name for c in asset_columns)]
    places = [(name, layout.index(name)) for name in names]
    asset_sql = "SELECT {} FROM {}".format(
        ", ".join(map(expression, asset_columns)), _RUN_ASSET if in_run else _LATEST_ASSET
    )

    @lru_cache(maxsize=1024)
    def asset(owner: int | str, key: int | None) -> tuple[Any, ...]:
        found = db.query(asset_sql, (owner, key)) if key is not None else []
        return found[0] if found else tuple(repeat(None, len(asset_columns)))

    def rows(url: str, elements: list[list[Any]], owner: int | str) -> Iterator[Row]:
        for position, element in enumerate(elements, 1):
            values = (
                url,
                position,
                *element,
                *(asset(owner, element[-1]) if asset_columns else ()),
            )
            row = {name: values[place] for name, place in places}
            yield _convert(row, conversions) if conversions else row

    stored = "r.headers" if table is HEADER else f"v.{table.view}"
    values = ["u.url", stored, "v.run_id" if in_run else "l.account"]
    for url, elements, owner, cursor in page_records(db, selection, values, after):
        if elements is not None and table is not HEADER:
            elements = read_body(db, elements)
        yield cursor, rows(url, orjson.loads(elements), owner) if elements else ()


def _conversions(db: Database, selection: Selection, columns: Sequence[Column]) -> Conversions:
    by_type: dict[Type, Callable[[Any], Any]] = {
        Type.TIME: local_iso,
        Type.BOOLEAN: bool,
        Type.BYTES: partial(_bytes, db, selection),
    }
    return [(column.name, by_type[column.type]) for column in columns if column.type in by_type]


def _convert(row: Row, conversions: Conversions) -> Row:
    for name, convert in conversions:
        if row[name] is not None:
            row[name] = convert(row[name])
    return row


def read_skipped(db: Database, run_id: int, after: int) -> Iterator[tuple[int, Row]]:
    """Yield each URL that the run left out, with its cursor."""
    names = [column.name for column in SKIPPED.columns]
    while records := db.query(_SELECT, (run_id, after)):
        for *values, cursor in records:
            yield cursor, dict(zip(names, values, strict=True))
        after = records[-1][-1]
