"""The queue of a theme's due clues."""

from collections.abc import Iterable

from marshal_crawl.model.clues import LONGEST_PAUSE_MS, Clue, ClueState, Ending, retry_pause_ms
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.clues import LISTED, UNLISTED
from marshal_crawl.store.database import Database

CLUE_COLUMNS = f"id, url, home, listing = {LISTED}, failures, renewals, waiting_since"
_RESTING = f"waiting_since IS NULL AND listing < {UNLISTED}"


def wake_failed(db: Database, theme: str, *, regardless: bool) -> None:
    """Those whose pause is over, or all. A pause past the longest means a wrong clock."""
    now = now_ms()
    if regardless:
        db.execute(
            f"""UPDATE clue SET waiting_since = ?, retry_at = NULL, failures = 0
            WHERE theme = ? AND state IN ('failed', 'unknownschema') AND {_RESTING}""",
            (now, theme),
        )
    sql = "UPDATE clue SET waiting_since = ?, retry_at = NULL WHERE theme = ? AND retry_at {} ?"
    db.execute(sql.format("<="), (now, theme, now))
    db.execute(sql.format(">"), (now, theme, now + LONGEST_PAUSE_MS))


def wake_extracted(db: Database, theme: str, period: float) -> None:
    """Those extracted more than `period` seconds ago, and those dated in the future."""
    now = now_ms()
    sql = f"""UPDATE clue SET state = 'start', waiting_since = {{}}
        WHERE theme = ? AND state = 'extracted' AND ended_at {{}} ? AND {_RESTING}"""
    milliseconds = round(period * 1000)
    db.execute(sql.format("ended_at + ?", "<="), (milliseconds, theme, now - milliseconds))
    db.execute(sql.format("?", ">"), (now, theme, now))


def due_clues(db: Database, theme: str, crawl_id: int, after: Clue | None, most: int) -> list[Clue]:
    """The longest-waiting first. A crawl never gets a clue that it has ended."""
    position = (after.waiting_since, after.id) if after else (-1, 0)
    # Two queries, since SQLite would scan all the clues of one millisecond for one.
    select = f"""SELECT {CLUE_COLUMNS}
        FROM clue WHERE theme = ? AND coalesce(crawl_id, 0) <> ? AND {{}}
        ORDER BY waiting_since, id LIMIT ?"""
    rows = db.query(
        select.format("waiting_since = ? AND id > ?"), (theme, crawl_id, *position, most)
    ) or db.query(select.format("waiting_since > ?"), (theme, crawl_id, position[0], most))
    return [Clue(*row) for row in rows]


def end_clues(db: Database, crawl_id: int, endings: Iterable[tuple[Clue, Ending]]) -> None:
    """A clue that was renewed during its walk stays due, at the back of the queue."""
    now = now_ms()
    db.execute_many(
        """UPDATE clue SET
            state = CASE WHEN renewals = ? THEN ? ELSE 'start' END,
            waiting_since = CASE WHEN renewals = ? THEN NULL ELSE CAST(? AS BIGINT) END,
            ended_at = ?, retry_at = ?, failures = ?, error = ?, crawl_id = ?
        WHERE id = ?""",
        (
            (
                *(clue.renewals, ending.state.value, clue.renewals, now, now),
                now + retry_pause_ms(clue.failures) if ending.may_pass else None,
                0 if ending.state is ClueState.EXTRACTED else clue.failures + 1,
                *(ending.error, crawl_id, clue.id),
            )
            for clue, ending in endings
        ),
    )
