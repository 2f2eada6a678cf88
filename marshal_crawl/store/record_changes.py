"""Reading the log of a theme's records. Its cursors follow commit order."""

from collections.abc import Iterator
from typing import NamedTuple

from marshal_crawl.store.database import Database

_CHANGES_AT_ONCE = 500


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


def read_record_changes(
    db: Database, theme: str, after: int = 0, since: int | None = None, run_id: int | None = None
) -> Iterator[RecordChange]:
    """The log from behind the cursor `after`, oldest first."""
    given = {"c.theme = ?": theme, "c.changed_at >= ?": since, "c.crawl_id = ?": run_id}
    given = {condition: value for condition, value in given.items() if value is not None}
    sql = f"""SELECT c.sequence, c.crawl_id, c.changed_at, c.change, c.url, r.key, c.version,
            c.fields, earlier.fields
        FROM record_change c JOIN current_record r ON r.id = c.record_id
        LEFT JOIN record_change earlier
            ON earlier.record_id = c.record_id AND earlier.version = c.version - 1
        WHERE {" AND ".join(given)} AND c.sequence > ?
        ORDER BY c.sequence LIMIT {_CHANGES_AT_ONCE}"""
    while rows := db.query(sql, [*given.values(), after]):
        yield from map(RecordChange._make, rows)
        after = rows[-1][0]


def last_cursor(db: Database, theme: str) -> int:
    return db.scalar("SELECT last_change FROM theme WHERE name = ?", (theme,)) or 0


def has_crawl(db: Database, theme: str, run_id: int) -> bool:
    sql = "SELECT 1 FROM theme_crawl WHERE theme = ? AND id = ?"
    return db.scalar(sql, (theme, run_id)) is not None
