"""Read a run's documents, whose columns are known only from the run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import orjson

from marshal_crawl.errors import NotStored
from marshal_crawl.model.job import Job
from marshal_crawl.model.tables import DOCUMENTS, Column, Row, Table, Type
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.selection import Selection

_TYPES = {bool: Type.BOOLEAN, int: Type.INTEGER, float: Type.NUMBER}
_PAGES_AT_ONCE = 256
# For each name, the types of its values, each with whether it stood in a list.
Kinds = dict[str, set[tuple[type, bool]]]
_last_kinds: dict[tuple[object, ...], Kinds] = {}


def run_selection(db: Database, job: Job, run_id: int) -> Selection:
    """Select the rows that a job asks for. With open columns, only once the run has ended."""
    if not job.has_open_columns:
        return Selection(job.table, job.columns, run_id, keeps_last_good=True)
    return _with_columns(db, run_id, job.columns, job.options.columns)


def stored_selection(db: Database, asked: Selection) -> Selection:
    """Select the documents of the run that was asked for, or else of the newest that has any."""
    run_id = db.scalar(
        """SELECT id FROM run WHERE id = coalesce(?, id) AND site = coalesce(?, site)
        AND (is_query = 0 AND state NOT IN ('failed', 'held') OR id = ?)
        AND description LIKE '%"recipe":"%'
        ORDER BY id DESC LIMIT 1""",
        (asked.run_id, asked.site, asked.run_id),
    )
    if run_id is None:
        raise NotStored(f"{db.name} has no such run of `documents`.")
    names = [column.name for column in asked.columns]
    return _with_columns(db, run_id, DOCUMENTS.columns, names or None)


def documents_of(db: Database, run_id: int, after: int) -> Iterator[tuple[int, list[Row]]]:
    """Yield each page's rank and documents."""
    sql = """SELECT rank, documents FROM visit
        WHERE run_id = ? AND rank > ? AND rank < (SELECT labelled FROM run WHERE id = ?)
        AND skip IS NULL AND documents IS NOT NULL ORDER BY rank LIMIT ?"""
    while pages := db.query(sql, (run_id, after, run_id, _PAGES_AT_ONCE)):
        for rank, body_id in pages:
            yield rank, orjson.loads(read_body(db, body_id))
        after = pages[-1][0]


def _with_columns(
    db: Database, run_id: int, expected: Sequence[Column], names: Iterable[str] | None
) -> Selection:
    kinds = _kinds_in(db, run_id)
    if not kinds:
        columns = tuple(map(Column, names)) if names else tuple(expected)
    else:
        # A date's value is text, so only its field tells.
        dates = {column.name: column for column in expected if column.type is Type.DATE}
        found = (_column(name, each) for name, each in kinds.items())
        typed = tuple(dates.get(c.name, c) if c.type is Type.TEXT else c for c in found)
        columns = Table(DOCUMENTS.name, typed).select(names)
    return Selection(DOCUMENTS, columns, run_id)


def _kinds_in(db: Database, run_id: int) -> Kinds:
    """Return the kinds of each name's values. The last answer is kept, for paging through a run."""
    [progress] = db.query("SELECT labelled, updated_at FROM run WHERE id = ?", (run_id,))
    key = (db.location, run_id, *progress)
    if (known := _last_kinds.get(key)) is not None:
        return known
    kinds: Kinds = {}
    for _, documents in documents_of(db, run_id, -1):
        for name, value in (pair for document in documents for pair in document.items()):
            many = isinstance(value, list)
            values = value if many else [value]
            kinds.setdefault(name, set()).update((type(v), many) for v in values if v is not None)
    _last_kinds.clear()
    _last_kinds[key] = kinds
    return kinds


def _column(name: str, kinds: set[tuple[type, bool]]) -> Column:
    types = {_TYPES.get(kind, Type.TEXT) for kind, _ in kinds}
    column = Column(name, many={many for _, many in kinds} == {True})
    if len({many for _, many in kinds}) != 1:
        return column
    if types == {Type.INTEGER, Type.NUMBER}:
        return replace(column, type=Type.NUMBER)
    return replace(column, type=types.pop()) if len(types) == 1 else column
