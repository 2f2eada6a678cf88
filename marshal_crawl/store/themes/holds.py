"""Each theme's standing: its latest round, the round that is held, and the last good records."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import orjson

from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.holds import Evidence, HoldReason
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.db.database import Database

_SAMPLE = 1000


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
    """One that was interrupted goes on, so that its changes are reported with the rest."""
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
    """Whether any page ever has, if only as the start of a walk that broke off."""
    sql = """SELECT 1 FROM clue c JOIN theme_page p ON p.clue_id = c.id
        WHERE c.theme = ? AND p.fits = 1 LIMIT 1"""
    return standing_of(db, theme).has_baseline or db.scalar(sql, (theme,)) is not None


def place_hold(db: Database, theme: str, objection: HoldReason) -> None:
    db.execute(
        """UPDATE theme_watch SET hold_reason = ?, held_at = coalesce(held_at, ?), emptied = ?
        WHERE theme = ?""",
        (objection.reason, now_ms(), orjson.dumps(objection.emptied).decode(), theme),
    )


def clear_hold(db: Database, theme: str, waived: Collection[str]) -> None:
    db.execute(
        """UPDATE theme_watch SET hold_reason = NULL, held_at = NULL, emptied = '[]', waived = ?
        WHERE theme = ?""",
        (orjson.dumps(sorted(set(waived))).decode(), theme),
    )


def good_evidence(db: Database, theme: str, fields: Sequence[str]) -> Evidence:
    """Of the newest records in force."""
    count = "SELECT count(*) FROM (SELECT 1 FROM fitting_clue WHERE theme = ? LIMIT ?) AS fitting"
    evidence = Evidence(fields, fitting_pages=db.scalar(count, (theme, _SAMPLE)))
    sql = "SELECT fields FROM current_record WHERE theme = ? AND gone = 0 ORDER BY id DESC LIMIT ?"
    for (record,) in db.query(sql, (theme, _SAMPLE)):
        evidence.note_record(orjson.loads(record))
    return evidence


def records_in_force(db: Database, theme: str, keys: Sequence[str]) -> Iterator[tuple[str, Row]]:
    sql = "SELECT key, fields FROM current_record WHERE theme = ? AND gone = 0 AND key IN ({})"
    return ((key, orjson.loads(fields)) for key, fields in db.query_among(sql, (theme,), keys))
