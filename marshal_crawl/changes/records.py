"""Records' changes as users read them: for the command, the router, messages and web pages."""

from collections.abc import Callable, Iterator

import orjson

from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.records import differing
from marshal_crawl.model.themes.theme import URL_COLUMN
from marshal_crawl.model.times import local_iso
from marshal_crawl.store.db.counters import cursor_at, place_of
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.changes import Kind
from marshal_crawl.store.themes.changes import (
    RecordChange,
    RecordFilter,
    read_record_changes,
    require_crawl,
)
from marshal_crawl.store.themes.holds import standing_of
from marshal_crawl.store.themes.records import last_cursor, shaped
from marshal_crawl.store.themes.themes import stored_theme, watched_fields


def changes_of_theme(
    db: Database,
    theme: str,
    after: int | None = None,
    since: int | None = None,
    run_id: int | None = None,
) -> Iterator[Row]:
    """Given no cursor, time or run, those of the latest round."""
    describe = describer(db, theme)
    if run_id is not None:
        require_crawl(db, theme, run_id)
    if after:
        after = place_of(db, after, last_cursor(db, theme))
    if after is None and since is None and run_id is None:
        after = standing_of(db, theme).round_after
    return map(describe, read_record_changes(db, RecordFilter(theme, after or 0, since, run_id)))


def describer(db: Database, theme: str) -> Callable[[RecordChange], Row]:
    """Return the function that gives a change of this theme as its line of `changes`."""
    columns = stored_theme(db, theme).table.columns[:-1]
    watched = watched_fields(db, theme)

    def describe(change: RecordChange) -> Row:
        row: Row = {
            "change": change.kind,
            URL_COLUMN: change.url,
            "key": change.key,
            "version": change.version,
            "record": shaped(columns, change.fields),
            "run": change.run_id,
            "time": local_iso(change.found_at),
            "cursor": cursor_at(db, change.cursor),
        }
        if change.kind == Kind.CHANGED:
            old, new = change.old_fields, orjson.loads(change.fields)
            row["fields"] = old_and_new(watched, orjson.loads(old), new) if old else None
        return row

    return describe


def old_and_new(watched: list[str], old: Row, new: Row) -> Row:
    return {
        name: {"old": old.get(name), "new": new.get(name)} for name in differing(watched, old, new)
    }
