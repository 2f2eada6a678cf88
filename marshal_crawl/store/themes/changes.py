"""Read the log of a theme's record changes, and the state of the crawls that wrote it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from marshal_crawl.errors import NotStored
from marshal_crawl.model.outcome import State
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.changes import by_interest
from marshal_crawl.store.themes.themes import theme_lock
from marshal_crawl.store.themes.versions import BY_KEYS

_AT_ONCE = 500
_SELECT = """SELECT c.sequence, c.crawl_id, c.changed_at, c.change, c.url, r.key, c.version,
        c.fields, earlier.fields
    FROM record_change c JOIN current_record r ON r.id = c.record_id
    LEFT JOIN record_change earlier
        ON earlier.record_id = c.record_id AND earlier.version = c.version - 1"""


class RecordChange(NamedTuple):
    cursor: int
    run_id: int
    found_at: int
    kind: str
    url: str
    key: str
    version: int
    # As JSON: this version, and the one before it unless that was pruned.
    fields: str
    old_fields: str | None


@dataclass(frozen=True)
class RecordFilter:
    theme: str
    # The cursor behind which the log is read.
    after: int = 0
    since: int | None = None
    run_id: int | None = None
    # One record's changes, whatever the other fields say.
    key: str | None = None


class StoredCrawl(NamedTuple):
    id: int
    state: State
    started_at: int


def _where(wanted: RecordFilter, kind: str = "") -> tuple[str, list[object]]:
    given = {
        "c.theme = ?": wanted.theme,
        "c.sequence > ?": wanted.after,
        "c.changed_at >= ?": wanted.since,
        "c.crawl_id = ?": wanted.run_id,
        "c.change = ?": kind or None,
    }
    if wanted.key is not None:
        record = f"SELECT id FROM current_record WHERE {BY_KEYS.format('?')}"
        return f"c.record_id IN ({record})", [wanted.theme, wanted.key]
    given = {condition: value for condition, value in given.items() if value is not None}
    return " AND ".join(given), list(given.values())


def read_record_changes(db: Database, wanted: RecordFilter) -> Iterator[RecordChange]:
    """Yield the changes, the oldest first."""
    while True:
        where, values = _where(wanted)
        rows = db.query(f"{_SELECT} WHERE {where} ORDER BY c.sequence LIMIT {_AT_ONCE}", values)
        yield from map(RecordChange._make, rows)
        if not rows or wanted.key:
            return
        wanted = replace(wanted, after=rows[-1][0])


def edits_first(
    db: Database, wanted: RecordFilter, kind: str, first: int, count: int
) -> list[RecordChange]:
    """Return some changes in the order for a reader. One record's come the newest first."""
    where, values = _where(wanted, kind)
    order = f"{by_interest('c.change')}, c.crawl_id DESC, c.sequence"
    order = "c.version DESC" if wanted.key else order
    some = f"SELECT c.sequence FROM record_change c WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?"
    sql = f"{_SELECT} WHERE c.theme = ? AND c.sequence IN ({some}) ORDER BY {order}"
    return list(map(RecordChange._make, db.query(sql, [wanted.theme, *values, count, first])))


def count_by_kind(db: Database, wanted: RecordFilter) -> dict[str, int]:
    where, values = _where(wanted)
    sql = f"SELECT c.change, count(*) FROM record_change c WHERE {where} GROUP BY c.change"
    return dict(db.query(sql, values))


def record_key(db: Database, theme: str, record_id: int) -> str:
    sql = "SELECT key FROM current_record WHERE id = ? AND theme = ?"
    if (key := db.scalar(sql, (record_id, theme))) is None:
        raise NotStored(f"The theme {theme} has no such record.")
    return str(key)


def last_change(db: Database, theme: str) -> RecordChange | None:
    sql = f"{_SELECT} WHERE c.theme = ? ORDER BY c.sequence DESC LIMIT 1"
    return next(map(RecordChange._make, db.query(sql, (theme,))), None)


def require_crawl(db: Database, theme: str, run_id: int) -> None:
    if not 0 < run_id < 2**63 or crawl_of(db, theme, run_id) is None:
        raise NotStored(f"The theme {theme} has no run {run_id}, or it was pruned.")


def crawl_of(db: Database, theme: str, run_id: int | None = None) -> StoredCrawl | None:
    """Return that crawl, or else the latest. The lock tells whether a `running` one was killed."""
    sql = f"""SELECT id, state, started_at FROM theme_crawl
        WHERE theme = ? {"AND id = ?" if run_id else ""} ORDER BY id DESC LIMIT 1"""
    for crawl_id, state, started_at in db.query(sql, [theme, run_id] if run_id else [theme]):
        is_dead = state == State.RUNNING and not theme_lock(db, theme).is_taken()
        return StoredCrawl(crawl_id, State.INTERRUPTED if is_dead else State(state), started_at)
    return None
