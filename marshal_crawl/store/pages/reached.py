"""Which pages a harvest has reached in earlier runs, and which of them a run has not met."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from marshal_crawl.model.page import Skip
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.runs import Run

_MET = "SELECT 1 FROM visit m WHERE m.run_id = ? AND m.key = h.key AND m.rank IS NOT NULL"


class Absent(NamedTuple):
    """One that never was a row has only its key and its parent."""

    key: int
    url: str
    title: str | None
    parent_url: str | None
    visit_id: int
    serial: int
    present: int


class Fetched(NamedTuple):
    url: str
    links: bytes | None


class Hub(NamedTuple):
    title: str | None
    # How many titles the pages have that it led the run to; 0 if all have its own.
    titles_below: int


def note_reached(db: Database, run: Run, visit_ids: Sequence[int]) -> None:
    db.execute_many(
        """INSERT INTO reached (harvest, key, trail_key)
        SELECT ?, key, trail_key FROM visit WHERE id = ?
        ON CONFLICT (key, harvest) DO UPDATE SET trail_key = excluded.trail_key
        WHERE reached.trail_key <> excluded.trail_key""",
        [(harvest, visit_id) for harvest in [key_of(run.identity)] for visit_id in visit_ids],
    )


def absent_pages(db: Database, run: Run) -> list[Absent]:
    sql = f"""SELECT h.key, coalesce(v.url, ''), v.title, t.parent_url, coalesce(b.visit_id, 0),
            coalesce(b.serial, 0), coalesce(b.present, 0)
        FROM reached h LEFT JOIN baseline b ON b.variant = ? AND b.key = h.key
        LEFT JOIN visit v ON v.id = b.visit_id LEFT JOIN trail t ON t.key = h.trail_key
        WHERE h.harvest = ? AND NOT EXISTS ({_MET}) ORDER BY b.visit_id"""
    return [Absent(*row) for row in db.query(sql, (run.variant, key_of(run.identity), run.id))]


def unread(db: Database, run: Run, keys: Sequence[int]) -> list[int]:
    """Those that the run met without learning their links: left out, refused or sent elsewhere."""
    sql = """SELECT v.key FROM visit v LEFT JOIN response r ON r.id = v.response_id
        WHERE v.run_id = ? AND coalesce(v.rank, -1) >= 0
        AND (r.status IS NULL OR v.skip = ?
            OR NOT (r.status BETWEEN 200 AND 299 OR r.status IN (404, 410)))
        AND v.key IN ({})"""
    return [key for (key,) in db.query_among(sql, (run.id, Skip.TRAP.value), keys)]


def hubs(db: Database, run: Run, urls: Sequence[str]) -> dict[str, Hub]:
    """Those of these pages that answered 2xx."""
    pages = "visit v JOIN response r ON r.id = v.response_id AND r.status BETWEEN 200 AND 299"
    own = f"""SELECT v.url, v.title FROM {pages}
        WHERE v.run_id = ? AND coalesce(v.rank, -1) >= 0 AND v.key IN ({{}})"""
    rows = db.query_among(own, (run.id,), [key_of(url) for url in urls])
    found = {url: Hub(title, 0) for url, title in rows}
    below = f"""SELECT t.parent_url, min(v.title), count(DISTINCT v.title)
        FROM {pages} JOIN trail t ON t.key = v.trail_key
        WHERE v.run_id = ? AND v.title IS NOT NULL GROUP BY t.parent_url"""
    for url, title, count in db.query(below, (run.id,)):
        if url in found and (title, count) != (found[url].title, 1):
            found[url] = Hub(found[url].title, count)
    return found


def first_serial(db: Database, run: Run) -> int:
    return int(db.scalar("SELECT min(serial) FROM visit WHERE run_id = ?", (run.id,)))


def fetched_until(db: Database, run: Run, serial: int) -> Iterator[Fetched]:
    sql = """SELECT url, links, rank FROM visit
        WHERE run_id = ? AND rank > ? AND serial <= ? AND response_id IS NOT NULL
        ORDER BY rank LIMIT 500"""
    after = -1
    while rows := db.query(sql, (run.id, after, serial)):
        yield from (Fetched(url, links) for url, links, _ in rows)
        after = rows[-1][-1]


def forget(db: Database, run: Run, pages: Sequence[Absent]) -> None:
    """They leave the latest state too, unless a harvest with other options reaches them."""
    harvest = key_of(run.identity)
    db.execute_many(
        "DELETE FROM reached WHERE key = ? AND harvest = ?", [(page.key, harvest) for page in pages]
    )
    db.execute_many(
        """DELETE FROM latest WHERE key = ? AND account = ? AND page_visit = ?
        AND NOT EXISTS (SELECT 1 FROM reached WHERE reached.key = latest.key)""",
        [(page.key, run.account or "", page.visit_id) for page in pages],
    )
