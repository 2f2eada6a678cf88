"""Adding, renewing and counting clues."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from marshal_crawl.model.clues import Clue
from marshal_crawl.model.times import now_ms
from marshal_crawl.model.urls import key_of, origin_text
from marshal_crawl.store.database import Database

ADDED, LISTED, UNLISTED = 0, 1, 2

# A clue that is waiting already keeps its place in the queue.
_RENEW = """UPDATE clue SET state = 'start', waiting_since = coalesce(waiting_since, ?),
    retry_at = NULL, error = NULL, renewals = renewals + 1"""


def add_clues(db: Database, theme: str, homes: dict[str, str], *, renew: bool = False) -> int:
    """`homes` has the home of each URL. Returns how many were new; `renew` renews the others."""
    now = now_ms()
    urls = {key_of(url): url for url in homes}
    with db.transaction():
        sql = "SELECT key FROM clue WHERE theme = ? AND key IN ({})"
        known = {key for (key,) in db.query_among(sql, (theme,), list(urls))}
        new = [(key, url) for key, url in urls.items() if key not in known]
        db.execute_many(
            """INSERT INTO clue (id, theme, key, url, home, state, waiting_since)
            VALUES (?, ?, ?, ?, ?, 'start', ?) ON CONFLICT (theme, key) DO NOTHING""",
            (
                (clue_id, theme, key, url, homes[url], now)
                for clue_id, (key, url) in zip(db.new_ids("clue", len(new)), new, strict=True)
            ),
        )
        if renew:
            sql = f"{_RENEW}, listing = listing % {UNLISTED} WHERE theme = ? AND key = ?"
            db.execute_many(sql, ((now, theme, key) for key in known))
    return len(new)


def add_typed_clues(db: Database, theme: str, urls: Iterable[str], *, renew: bool = False) -> int:
    """A URL that the user names is on its own home site."""
    return add_clues(db, theme, {url: origin_text(url) + "/" for url in urls}, renew=renew)


def set_start_clues(db: Database, theme: str, urls: Sequence[str]) -> None:
    """A URL that has left `start` is no longer crawled. Its records stay."""
    wanted = {key_of(url) for url in urls}
    sql = "SELECT key FROM clue WHERE theme = ? AND listing > 0 AND listing = ?"
    listed = {key for (key,) in db.query(sql, (theme, LISTED))}
    add_typed_clues(db, theme, [url for url in urls if key_of(url) not in listed], renew=True)
    db.execute_many(
        f"UPDATE clue SET listing = {LISTED} WHERE theme = ? AND key = ?",
        ((theme, key) for key in wanted - listed),
    )
    db.execute_many(
        f"""UPDATE clue SET listing = {UNLISTED}, waiting_since = NULL, retry_at = NULL
        WHERE theme = ? AND key = ?""",
        ((theme, key) for key in listed - wanted),
    )


def renew_clues(db: Database, theme: str) -> int:
    with db.transaction():
        return db.execute(f"{_RENEW} WHERE theme = ? AND listing < {UNLISTED}", (now_ms(), theme))


def clue_counts(db: Database) -> dict[str, Counter[str]]:
    """For each theme, how many clues are in each state."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for theme, state, count in db.query(
        f"""SELECT theme, state, count(*) FROM clue WHERE listing < {UNLISTED}
        GROUP BY theme, state ORDER BY theme"""
    ):
        counts[theme][state] = count
    return dict(counts)


def clue_errors(db: Database, theme: str, count: int) -> list[tuple[str, str, str]]:
    """The URL, state and error of the clues that went wrong last."""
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
