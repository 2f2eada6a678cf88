"""Keep what the store knows of a theme, and of its crawls."""

from dataclasses import dataclass

import orjson

from marshal_crawl.errors import NotStored
from marshal_crawl.model.accounts import account_of
from marshal_crawl.model.names import nearest
from marshal_crawl.model.outcome import State
from marshal_crawl.model.tables import Column, Table, Type
from marshal_crawl.model.themes.theme import URL_COLUMN, Theme
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.db.database import Database, Lock


@dataclass(frozen=True)
class StoredTheme:
    table: Table
    # Whether it was fetched with credentials.
    is_private: bool


def stored_theme(db: Database, name: str) -> StoredTheme:
    for fields, is_private in db.query(
        "SELECT fields, is_private FROM theme WHERE name = ?", (name,)
    ):
        columns = [Column(n, Type(kind), many=many) for n, kind, many, _ in orjson.loads(fields)]
        url = Column(URL_COLUMN, nullable=False)
        return StoredTheme(Table(name, (*columns, url)), bool(is_private))
    guess = nearest(name, stored_theme_names(db))
    advice = f"Did you mean {guess}?" if guess else "Crawl it first."
    raise NotStored(f"The store has no theme {name[:100]!r}. {advice}")


def watched_fields(db: Database, name: str) -> list[str]:
    fields = orjson.loads(db.scalar("SELECT fields FROM theme WHERE name = ?", (name,)))
    return [field for field, _, _, watch in fields if watch]


def stored_theme_names(db: Database) -> list[str]:
    return [name for (name,) in db.query("SELECT name FROM theme ORDER BY name")]


def save_theme(db: Database, theme: Theme) -> bool:
    """Save a theme, and return whether it differs from the one last saved."""
    fields = [(f.name, f.column.type, f.many, f.watch) for f in theme.extraction.fields]
    is_private = account_of(theme.options) is not None
    earlier = db.scalar("SELECT version FROM theme WHERE name = ?", (theme.name,))
    db.execute(
        """INSERT INTO theme (name, version, fields, is_private) VALUES (?, ?, ?, ?)
        ON CONFLICT (name) DO UPDATE SET version = excluded.version, fields = excluded.fields,
            is_private = theme.is_private | excluded.is_private""",
        (theme.name, theme.version, orjson.dumps(fields).decode(), int(is_private)),
    )
    return bool(earlier != theme.version)


def theme_lock(db: Database, name: str) -> Lock:
    """Return the lock of whoever writes the theme's records."""
    return db.lock(f"theme {name}")


def begin_crawl(db: Database, theme: Theme) -> int:
    return _add_crawl(db, theme.name, theme.version, State.RUNNING)


def log_crawl(db: Database, name: str) -> int:
    """Add a finished crawl, for work on a theme's records that fetches nothing."""
    version = db.scalar("SELECT version FROM theme WHERE name = ?", (name,))
    return _add_crawl(db, name, version, State.DONE)


def _add_crawl(db: Database, name: str, version: str, state: State) -> int:
    [crawl_id] = db.new_ids("theme_crawl", 1)
    db.execute(
        "INSERT INTO theme_crawl (id, theme, version, state, started_at) VALUES (?, ?, ?, ?, ?)",
        (crawl_id, name, version, state.value, now_ms()),
    )
    return crawl_id


def last_crawl_mark(db: Database, name: str) -> str:
    """Return a mark that changes whenever a crawl of the theme begins or ends."""
    sql = "SELECT id, state FROM theme_crawl WHERE theme = ? ORDER BY id DESC LIMIT 1"
    return "".join(f"{crawl_id}-{state}" for crawl_id, state in db.query(sql, (name,)))


def end_crawl(db: Database, crawl_id: int, state: State) -> None:
    db.execute("UPDATE theme_crawl SET state = ? WHERE id = ?", (state.value, crawl_id))
