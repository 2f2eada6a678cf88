"""The change logs, as the search index reads them."""

from collections.abc import Sequence
from typing import NamedTuple

from marshal_crawl.model.urls import key_of
from marshal_crawl.store.database import Database
from marshal_crawl.store.index_queue import RecordLog

_AT_ONCE = 1000
# Its sequence, its time, the record's key, gone, url and fields; whether it is the key's first;
# and the id of this store's own record of that key.
RecordEntry = tuple[int, int, str, int, str, str, int, int | None]


class Mark(NamedTuple):
    """A place in a log. The entry's time tells it from that place in a store that was replaced."""

    sequence: int = 0
    time: int = 0


def record_entries(db: Database, log: RecordLog, after: int) -> Sequence[RecordEntry]:
    """The next few. An entry that a later one overrides is left out."""
    if log.is_uploaded:
        sql = """SELECT u.sequence, u.stored_at, u.key, u.gone, u.url, u.fields, u.is_first, r.id
            FROM uploaded_record u
            LEFT JOIN current_record r ON r.theme = u.theme AND r.key = u.key
            WHERE u.theme = ? AND u.sequence > ? ORDER BY u.sequence LIMIT ?"""
    else:
        sql = """SELECT c.sequence, c.changed_at, r.key, r.gone, r.url, r.fields,
                CASE WHEN r.version = 1 THEN 1 ELSE 0 END, r.id
            FROM record_change c
            JOIN current_record r ON r.id = c.record_id AND r.version = c.version
            WHERE c.theme = ? AND c.sequence > ? ORDER BY c.sequence LIMIT ?"""
    return db.query(sql, (log.theme, after, _AT_ONCE))


def has_mark(db: Database, log: RecordLog | None, mark: Mark) -> bool:
    """Whether this is still the log in which the mark was made. None is the pages' log."""
    if log is None:
        rest = "id, found_at FROM page_change WHERE id"
    elif log.is_uploaded:
        rest = "sequence, stored_at FROM uploaded_record WHERE theme = ? AND sequence"
    else:
        rest = "sequence, changed_at FROM record_change WHERE theme = ? AND sequence"
    theme = [log.theme] if log else []
    rows = db.query(f"SELECT {rest} >= ? ORDER BY 1 LIMIT 1", [*theme, mark.sequence])
    # An entry goes only when a later one overrides it.
    return any(sequence > mark.sequence or time == mark.time for sequence, time in rows)


def last_page_change(db: Database) -> int:
    return db.scalar("SELECT max(id) FROM page_change") or 0


def latest_visit(db: Database, url: str, account: str | None) -> int | None:
    sql = "SELECT page_visit FROM latest WHERE key = ? AND account = ?"
    visit_id: int | None = db.scalar(sql, (key_of(url), account or ""))
    return visit_id
