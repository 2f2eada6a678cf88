"""Tell the search index what to read: which themes, for whom, and the change logs."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson

from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.themes import stored_theme
from marshal_crawl.store.themes.tiers import ANY_TIER
from marshal_crawl.store.urls import URL_ID

_AT_ONCE = 1000
# Its sequence, its time, the record's key, gone, url and fields; whether it is the key's first;
# and the id of this store's own record of that key.
RecordEntry = tuple[int, int, str, int, str, str, int, int | None]


class RecordLog(NamedTuple):
    """The changes of a theme's records: those crawled into this store, or those sent to it."""

    theme: str
    is_uploaded: bool


def request_indexing(db: Database, log: RecordLog) -> None:
    """Ask for all that the log holds now to be indexed."""
    table = "uploaded_theme" if log.is_uploaded else "theme"
    with db.transaction():
        db.execute(
            f"""INSERT INTO index_request (theme, is_uploaded, sequence)
            SELECT name, {int(log.is_uploaded)}, last_change FROM {table} WHERE name = ?
            ON CONFLICT (theme, is_uploaded) DO UPDATE SET sequence = excluded.sequence""",
            (log.theme,),
        )


def index_requests(db: Database) -> dict[RecordLog, int]:
    rows = db.query("SELECT theme, is_uploaded, sequence FROM index_request")
    return {RecordLog(theme, bool(is_uploaded)): sequence for theme, is_uploaded, sequence in rows}


def log_of(db: Database, theme: str) -> RecordLog:
    """Choose the uploaded records if there are any.

    Raises NotStored for a theme that is unknown.
    """
    if db.scalar("SELECT 1 FROM uploaded_theme WHERE name = ?", (theme,)):
        return RecordLog(theme, is_uploaded=True)
    stored_theme(db, theme)
    return RecordLog(theme, is_uploaded=False)


def private_themes(db: Database) -> list[str]:
    sql = "SELECT name FROM {} WHERE is_private = 1"
    rows = db.query(f"{sql.format('theme')} UNION ALL {sql.format('uploaded_theme')}")
    return [name for (name,) in rows]


def indexed_themes(db: Database, *, with_private: bool) -> list[str]:
    hidden = [] if with_private else private_themes(db)
    return sorted({log.theme for log in index_requests(db)}.difference(hidden))


def field_names(db: Database, hidden_themes: list[str]) -> set[str]:
    pairs = db.query("SELECT theme, name FROM uploaded_field")
    for theme, fields in db.query("SELECT name, fields FROM theme"):
        pairs += [(theme, field[0]) for field in orjson.loads(fields)]
    return {name for theme, name in pairs if theme not in hidden_themes}


class Mark(NamedTuple):
    """A place in a log. The entry's time tells it from that place in a store that was replaced."""

    sequence: int = 0
    time: int = 0


def record_entries(db: Database, log: RecordLog, after: int) -> Sequence[RecordEntry]:
    """Return the next few entries. One that a later entry overrides is left out."""
    if log.is_uploaded:
        sql = f"""SELECT u.sequence, u.stored_at, u.key, u.gone, u.url, u.fields, u.is_first, r.id
            FROM uploaded_record u
            LEFT JOIN current_record r ON r.theme = u.theme AND {ANY_TIER} AND r.key = u.key
            WHERE u.theme = ? AND u.sequence > ? ORDER BY u.sequence LIMIT ?"""
    else:
        sql = """SELECT c.sequence, c.changed_at, r.key, r.gone, r.url, r.fields,
                CASE WHEN r.version = 1 THEN 1 ELSE 0 END, r.id
            FROM record_change c
            JOIN current_record r ON r.id = c.record_id AND r.version = c.version
            WHERE c.theme = ? AND c.sequence > ? ORDER BY c.sequence LIMIT ?"""
    return db.query(sql, (log.theme, after, _AT_ONCE))


def has_mark(db: Database, log: RecordLog | None, mark: Mark) -> bool:
    """Tell whether this is still the log in which the mark was made. None is the pages' log."""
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
    sql = f"SELECT page_visit FROM latest WHERE url_id = {URL_ID} AND account = ?"
    visit_id: int | None = db.scalar(sql, (url, account or ""))
    return visit_id


def pages_of_site(db: Database, site: str, account: str | None) -> list[tuple[str, int]]:
    """Return the URL and the latest visit of each good page, the first harvested first."""
    sql = """SELECT u.url, l.page_visit FROM latest l JOIN url u ON u.id = l.url_id
        JOIN response r ON r.id = l.response_id
        WHERE l.site = ? AND l.account = ? AND r.status BETWEEN 200 AND 299 ORDER BY l.id"""
    return db.query(sql, (site, account or ""))


def count_site_changes(
    db: Database, site: str, account: str | None, after: int, end: int
) -> tuple[int, bool]:
    """Count a site's entries in a stretch of the log, and tell whether one is of all its pages."""
    sql = """SELECT count(*), count(c.pages) FROM page_change c JOIN run n ON n.id = c.run_id
        WHERE c.id > ? AND c.id <= ? AND n.site || '' = ? AND coalesce(n.account, '') = ?"""
    [(entries, of_all_pages)] = db.query(sql, (after, end, site, account or ""))
    return entries, of_all_pages > 0
