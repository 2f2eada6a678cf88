"""Store a theme's clues: add, renew, queue and count them, and remember what each list has shown.

A walk with a small depth vouches for nothing beyond it, so a deeper one does not rely on it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from marshal_crawl.model.themes.clues import (
    LONGEST_PAUSE_MS,
    Clue,
    ClueResult,
    ClueState,
    retry_pause_ms,
)
from marshal_crawl.model.times import now_ms
from marshal_crawl.model.url_secrets import home_of
from marshal_crawl.model.urls import origin_text
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.urls import add_urls, find_urls

ADDED, LISTED, UNLISTED = 0, 1, 2
# A clue that is waiting already keeps its place in the queue.
_RENEW = """UPDATE clue SET state = 'start', waiting_since = coalesce(waiting_since, ?),
    retry_at = NULL, error = NULL, renewals = renewals + 1"""
CLUE_COLUMNS = f"id, url, home, listing = {LISTED}, failures, renewals, waiting_since"
_RESTING = f"waiting_since IS NULL AND listing < {UNLISTED}"
_FITTING_PAGES = "SELECT 1 FROM theme_page WHERE fits = 1 AND clue_id"
_WHOLE_LIST = 2**62


def add_clues(db: Database, theme: str, homes: dict[str, str], *, renew: bool = False) -> int:
    """Add the URLs of `homes`, and return how many were new. `renew` renews the others."""
    now = now_ms()
    with db.transaction():
        ids = add_urls(db, homes)
        sql = "SELECT url_id FROM clue WHERE theme = ? AND url_id IN ({})"
        known = {url_id for (url_id,) in db.query_among(sql, (theme,), list(ids.values()))}
        new = [(ids[url], url) for url in homes if ids[url] not in known]
        db.execute_many(
            """INSERT INTO clue (id, theme, url_id, url, home, state, waiting_since)
            VALUES (?, ?, ?, ?, ?, 'start', ?) ON CONFLICT (theme, url_id) DO NOTHING""",
            (
                (clue_id, theme, url_id, url, homes[url], now)
                for clue_id, (url_id, url) in zip(db.new_ids("clue", len(new)), new, strict=True)
            ),
        )
        if renew:
            sql = f"{_RENEW}, listing = listing % {UNLISTED} WHERE theme = ? AND url_id = ?"
            db.execute_many(sql, ((now, theme, url_id) for url_id in known))
    return len(new)


def add_typed_clues(db: Database, theme: str, urls: Iterable[str], *, renew: bool = False) -> int:
    """Add URLs that the user names. Each is on its own home site."""
    return add_clues(db, theme, {url: origin_text(url) + "/" for url in urls}, renew=renew)


def set_start_clues(db: Database, theme: str, urls: Sequence[str]) -> None:
    """Make these the start clues. One that has left is no longer crawled, but its records stay."""
    sql = "SELECT url, url_id FROM clue WHERE theme = ? AND listing > 0 AND listing = ?"
    before = dict(db.query(sql, (theme, LISTED)))
    add_clues(db, theme, {url: home_of(url) for url in urls if url not in before}, renew=True)
    listed, wanted = set(before.values()), set(find_urls(db, urls).values())
    db.execute_many(
        f"UPDATE clue SET listing = {LISTED} WHERE theme = ? AND url_id = ?",
        ((theme, url_id) for url_id in wanted - listed),
    )
    db.execute_many(
        f"""UPDATE clue SET listing = {UNLISTED}, waiting_since = NULL, retry_at = NULL
        WHERE theme = ? AND url_id = ?""",
        ((theme, url_id) for url_id in listed - wanted),
    )


def renew_clues(db: Database, theme: str) -> int:
    with db.transaction():
        return db.execute(f"{_RENEW} WHERE theme = ? AND listing < {UNLISTED}", (now_ms(), theme))


def clue_counts(db: Database) -> dict[str, Counter[str]]:
    """Count each theme's clues by their state."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for theme, state, count in db.query(
        f"""SELECT theme, state, count(*) FROM clue WHERE listing < {UNLISTED}
        GROUP BY theme, state ORDER BY theme"""
    ):
        counts[theme][state] = count
    return dict(counts)


def clue_errors(db: Database, theme: str, count: int) -> list[tuple[str, str, str]]:
    """Return the URL, state and error of the clues that went wrong last."""
    return db.query(
        f"""SELECT url, state, error FROM clue
        WHERE theme = ? AND state IN ('failed', 'unknownschema') AND listing < {UNLISTED}
        ORDER BY ended_at DESC, id LIMIT ?""",
        (theme, count),
    )


def first_clue(db: Database, theme: str) -> Clue | None:
    sql = f"""SELECT id, url, home FROM clue WHERE theme = ? AND listing < {UNLISTED}
        ORDER BY state LIMIT 1"""
    return next((Clue(*row) for row in db.query(sql, (theme,))), None)


def clue_by_id(db: Database, clue_id: int) -> Clue:
    sql = f"SELECT id, url, home, listing = {LISTED} FROM clue WHERE id = ?"
    return Clue(*db.query(sql, (clue_id,))[0])


def has_ever_fitted(db: Database, clue_id: int) -> bool:
    return db.scalar(f"{_FITTING_PAGES} = ? LIMIT 1", (clue_id,)) is not None


def wake_failed(db: Database, theme: str, *, regardless: bool) -> None:
    """Wake those whose pause is over, or all. A pause past the longest means a wrong clock."""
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
    """Renew the clues that ended over `period` seconds ago, or in the future.

    One that has never fitted keeps to its pause, if it has one.
    """
    now = now_ms()
    sql = f"""UPDATE clue SET state = 'start', retry_at = NULL, waiting_since = {{}}
        WHERE theme = ? AND state IN ('extracted', 'failed', 'unknownschema', 'gone')
        AND ended_at {{}} ? AND {_RESTING}
        AND (retry_at IS NULL OR EXISTS ({_FITTING_PAGES} = clue.id))"""
    milliseconds = round(period * 1000)
    db.execute(sql.format("ended_at + ?", "<="), (milliseconds, theme, now - milliseconds))
    db.execute(sql.format("?", ">"), (now, theme, now))


def due_clues(db: Database, theme: str, crawl_id: int, after: Clue | None, most: int) -> list[Clue]:
    """Return due clues, the longest-waiting first, but none that this crawl has ended."""
    position = (after.waiting_since, after.id) if after else (-1, 0)
    # Two queries, since SQLite would scan all the clues of one millisecond for one.
    select = f"""SELECT {CLUE_COLUMNS}
        FROM clue WHERE theme = ? AND coalesce(crawl_id, 0) <> ? AND {{}}
        ORDER BY waiting_since, id LIMIT ?"""
    rows = db.query(
        select.format("waiting_since = ? AND id > ?"), (theme, crawl_id, *position, most)
    ) or db.query(select.format("waiting_since > ?"), (theme, crawl_id, position[0], most))
    return [Clue(*row) for row in rows]


def end_clues(db: Database, crawl_id: int, endings: Iterable[tuple[Clue, ClueResult]]) -> None:
    """Store how clues ended. One renewed during its walk stays due, at the back of the queue."""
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
                0 if ending.state in (ClueState.EXTRACTED, ClueState.GONE) else clue.failures + 1,
                *(ending.error, crawl_id, clue.id),
            )
            for clue, ending in endings
        ),
    )


def known_marks(db: Database, clue_id: int, marks: Sequence[int], depth: int | None) -> set[int]:
    sql = "SELECT mark FROM seen WHERE clue_id = ? AND reach >= ? AND mark IN ({})"
    return {mark for (mark,) in db.query_among(sql, (clue_id, depth or _WHOLE_LIST), marks)}


def open_walk(db: Database, clue_id: int) -> None:
    """Begin a walk, without the marks that an interrupted one has left."""
    sql = "UPDATE seen SET in_open_walk = 0 WHERE clue_id = ? AND in_open_walk = 1"
    db.execute(sql, (clue_id,))


def note_marks(db: Database, clue_id: int, marks: Sequence[int]) -> None:
    db.execute_many(
        """INSERT INTO seen (clue_id, mark, in_open_walk) VALUES (?, ?, 1)
        ON CONFLICT (clue_id, mark) DO UPDATE SET in_open_walk = 1""",
        ((clue_id, mark) for mark in marks),
    )


def finish_walks(db: Database, walks: Sequence[tuple[int, int | None]]) -> None:
    """Let the walks' marks count. Each is a clue and the depth that its walk was held to."""
    db.execute_many(
        "UPDATE seen SET reach = ?, in_open_walk = 0 WHERE clue_id = ? AND in_open_walk = 1",
        [(depth or _WHOLE_LIST, clue_id) for clue_id, depth in walks],
    )
