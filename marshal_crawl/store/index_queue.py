"""Which themes are to be indexed, and who may search them."""

from typing import NamedTuple

import orjson

from marshal_crawl.store.database import Database
from marshal_crawl.store.themes import stored_theme


class RecordLog(NamedTuple):
    """The changes of a theme's records: those crawled into this store, or those sent to it."""

    theme: str
    is_uploaded: bool


def request_indexing(db: Database, log: RecordLog) -> None:
    """Of all that the log holds now."""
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
    """The uploaded records if there are any. Raises NotStored for a theme that is unknown."""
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
