"""Keep each theme's latest round and its hold, and read the last good records."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import orjson

from marshal_crawl.model.tables import Row
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.versions import BY_KEYS

_SAMPLE = 1000
_LAST_CRAWL = "(SELECT max(id) FROM theme_crawl c WHERE c.theme = ?)"


class Hold(NamedTuple):
    theme: str
    reason: str
    held_at: int


class HoldState(NamedTuple):
    has_baseline: bool = False
    round_after: int = 0
    hold_reason: str | None = None
    emptied: Sequence[str] = ()
    waived: Sequence[str] = ()


def standing_of(db: Database, theme: str) -> HoldState:
    sql = """SELECT has_baseline, round_after, hold_reason, emptied, waived
        FROM theme_watch WHERE theme = ?"""
    for has_baseline, after, reason, emptied, waived in db.query(sql, (theme,)):
        return HoldState(has_baseline, after, reason, orjson.loads(emptied), orjson.loads(waived))
    return HoldState()


def all_holds(db: Database) -> list[Hold]:
    sql = """SELECT theme, hold_reason, held_at FROM theme_watch
        WHERE hold_reason IS NOT NULL ORDER BY theme"""
    return list(map(Hold._make, db.query(sql)))


def open_round(db: Database, theme: str) -> None:
    """Begin a round, or carry an interrupted one on, so that its changes are reported too."""
    db.execute("INSERT INTO theme_watch (theme) VALUES (?) ON CONFLICT DO NOTHING", (theme,))
    db.execute(
        """UPDATE theme_watch SET is_open = 1,
            round_after = (SELECT last_change FROM theme WHERE name = ?)
        WHERE theme = ? AND is_open = 0""",
        (theme, theme),
    )


def close_round(db: Database, theme: str) -> None:
    db.execute(
        """UPDATE theme_watch SET is_open = 0, has_baseline = CASE
            WHEN EXISTS (SELECT 1 FROM fitting_clue WHERE theme = ?) THEN 1 ELSE has_baseline END
        WHERE theme = ?""",
        (theme, theme),
    )


def has_fitted(db: Database, theme: str) -> bool:
    """Tell whether any page ever has, if only as the start of a walk that broke off."""
    sql = """SELECT 1 FROM clue c JOIN theme_page p ON p.clue_id = c.id
        WHERE c.theme = ? AND p.fits = 1 LIMIT 1"""
    return standing_of(db, theme).has_baseline or db.scalar(sql, (theme,)) is not None


def place_hold(db: Database, theme: str, reason: str, emptied: Sequence[str]) -> None:
    db.execute(
        """UPDATE theme_watch SET hold_reason = ?, held_at = coalesce(held_at, ?), emptied = ?
        WHERE theme = ?""",
        (reason, now_ms(), orjson.dumps(emptied).decode(), theme),
    )


def clear_hold(db: Database, theme: str, waived: Collection[str]) -> None:
    db.execute(
        """UPDATE theme_watch SET hold_reason = NULL, held_at = NULL, emptied = '[]', waived = ?,
            summary = NULL WHERE theme = ?""",
        (orjson.dumps(sorted(set(waived))).decode(), theme),
    )


def save_summary(db: Database, theme: str, summary: bytes) -> None:
    sql = f"UPDATE theme_watch SET summary = ?, summary_crawl = {_LAST_CRAWL} WHERE theme = ?"
    db.execute(sql, (summary.decode(), theme, theme))


def stored_summary(db: Database, theme: str) -> str | None:
    """Return the summary of the held round, unless a crawl has begun since it was made."""
    sql = f"SELECT summary FROM theme_watch WHERE summary_crawl = {_LAST_CRAWL} AND theme = ?"
    summary: str | None = db.scalar(sql, (theme, theme))
    return summary


def sample_in_force(db: Database, theme: str) -> tuple[int, Iterator[Row]]:
    """Return how many clues fit, up to a bound, and as many of the newest records."""
    count = "SELECT count(*) FROM (SELECT 1 FROM fitting_clue WHERE theme = ? LIMIT ?) AS fitting"
    sql = "SELECT fields FROM current_record WHERE theme = ? AND gone = 0 ORDER BY id DESC LIMIT ?"
    records = (orjson.loads(record) for (record,) in db.query(sql, (theme, _SAMPLE)))
    return db.scalar(count, (theme, _SAMPLE)), records


def is_small(db: Database, theme: str, most_pages: int, most_bytes: int) -> bool:
    """Tell whether a theme has few pages in force, and its staged ones are few and short."""
    sql = """SELECT b.size FROM clue c JOIN {} p ON p.clue_id = c.id JOIN body b ON b.id = p.text
        WHERE c.theme = ? LIMIT ?"""
    in_force, staged = (
        [size for (size,) in db.query(sql.format(table), (theme, most_pages + 1))]
        for table in ("theme_page", "staged_page")
    )
    return max(len(in_force), len(staged)) <= most_pages and sum(staged) <= most_bytes


def clue_fault(db: Database, clue_id: int) -> tuple[str, str | None]:
    """Return a clue's URL, and what went wrong in its last walk."""
    [(url, error)] = db.query("SELECT url, error FROM clue WHERE id = ?", (clue_id,))
    return url, error


def records_in_force(db: Database, theme: str, keys: Sequence[str]) -> Iterator[tuple[str, Row]]:
    sql = f"SELECT key, fields FROM current_record WHERE gone = 0 AND {BY_KEYS}"
    return ((key, orjson.loads(fields)) for key, fields in db.query_among(sql, (theme,), keys))


def clues_showing(db: Database, theme: str, keys: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Yield the key of each of these records with the id of each clue that shows it."""
    sql = f"""SELECT r.key, s.clue_id FROM showing s
        JOIN (SELECT id, key FROM current_record WHERE {BY_KEYS}) r ON r.id = s.record_id"""
    return ((key, clue_id) for key, clue_id in db.query_among(sql, (theme,), keys))
