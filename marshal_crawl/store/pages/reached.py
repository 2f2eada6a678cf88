"""Keep the pages that a harvest has reached, and find those that a run has not met again."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from marshal_crawl.model.page import Skip
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.urls import UrlId, find_urls

_MET = "SELECT 1 FROM visit m WHERE m.run_id = ? AND m.url_id = h.url_id AND m.rank IS NOT NULL"


class Absent(NamedTuple):
    """A page that a run has not met. One that never was a row has no title and no visit."""

    key: UrlId
    url: str
    title: str | None
    parent_url: str | None
    visit_id: int
    serial: int
    present: int
    parent_key: UrlId | None
    is_variant: int


class Fetched(NamedTuple):
    url: str
    links: int | None


class Hub(NamedTuple):
    title: str | None
    # How many titles the pages have that it led the run to; 0 if all have its own.
    titles_below: int


def note_reached(db: Database, run: Run, visit_ids: Sequence[int]) -> None:
    db.execute_many(
        """INSERT INTO reached (harvest, url_id, parent_id)
        SELECT ?, url_id, parent_id FROM visit WHERE id = ?
        ON CONFLICT (harvest, url_id) DO UPDATE SET parent_id = excluded.parent_id
        WHERE reached.parent_id <> excluded.parent_id""",
        [(harvest, visit_id) for harvest in [key_of(run.identity)] for visit_id in visit_ids],
    )


def absent_pages(db: Database, run: Run) -> list[Absent]:
    sql = f"""SELECT h.url_id, u.url, v.title, pu.url, coalesce(b.visit_id, 0),
            coalesce(b.serial, 0), coalesce(b.present, 0), h.parent_id, coalesce(v.is_variant, 0)
        FROM reached h LEFT JOIN url u ON u.id = h.url_id LEFT JOIN url pu ON pu.id = h.parent_id
        LEFT JOIN baseline b ON b.variant = ? AND b.url_id = h.url_id
        LEFT JOIN visit v ON v.id = b.visit_id
        WHERE h.harvest = ? AND NOT EXISTS ({_MET}) ORDER BY b.visit_id"""
    return [Absent(*row) for row in db.query(sql, (run.variant, key_of(run.identity), run.id))]


def unread(db: Database, run: Run, keys: Sequence[UrlId]) -> list[UrlId]:
    """Return those whose links the run did not learn: left out, refused or sent elsewhere."""
    sql = """SELECT v.url_id FROM visit v LEFT JOIN response r ON r.id = v.response_id
        WHERE v.run_id = ? AND coalesce(v.rank, -1) >= 0
        AND (r.status IS NULL OR v.skip = ?
            OR NOT (r.status BETWEEN 200 AND 299 OR r.status IN (404, 410)))
        AND v.url_id IN ({})"""
    return [key for (key,) in db.query_among(sql, (run.id, Skip.TRAP.value), keys)]


def hubs(db: Database, run: Run, urls: Sequence[str]) -> dict[str, Hub]:
    """Return those of these pages that answered 2xx."""
    pages = "visit v JOIN response r ON r.id = v.response_id AND r.status BETWEEN 200 AND 299"
    own = f"""SELECT v.url_id, v.title FROM {pages}
        WHERE v.run_id = ? AND coalesce(v.rank, -1) >= 0 AND v.url_id IN ({{}})"""
    ids = find_urls(db, urls)
    rows = db.query_among(own, (run.id,), list(ids.values()))
    found = {url_id: Hub(title, 0) for url_id, title in rows}
    below = f"""SELECT v.parent_id, min(v.title), count(DISTINCT v.title)
        FROM {pages} WHERE v.run_id = ? AND v.title IS NOT NULL GROUP BY v.parent_id"""
    for url_id, title, count in db.query(below, (run.id,)):
        if url_id in found and (title, count) != (found[url_id].title, 1):
            found[url_id] = Hub(found[url_id].title, count)
    return {url: found[url_id] for url, url_id in ids.items() if url_id in found}


def first_serial(db: Database, run: Run) -> int:
    return int(db.scalar("SELECT min(serial) FROM visit WHERE run_id = ?", (run.id,)))


def fetched_until(db: Database, run: Run, serial: int) -> Iterator[Fetched]:
    sql = """SELECT url, links, rank FROM visit LEFT JOIN url ON url.id = url_id
        WHERE run_id = ? AND rank > ? AND serial <= ? AND response_id IS NOT NULL
        ORDER BY rank LIMIT 500"""
    after = -1
    while rows := db.query(sql, (run.id, after, serial)):
        yield from (Fetched(url, links) for url, links, _ in rows)
        after = rows[-1][-1]


def forget(db: Database, run: Run, pages: Sequence[Absent]) -> None:
    """Forget pages, in the latest state too unless a harvest with other options reaches them."""
    harvest = key_of(run.identity)
    db.execute_many(
        "DELETE FROM reached WHERE url_id = ? AND harvest = ?",
        [(page.key, harvest) for page in pages],
    )
    db.execute_many(
        """DELETE FROM latest WHERE url_id = ? AND account = ? AND page_visit = ?
        AND NOT EXISTS (SELECT 1 FROM reached WHERE reached.url_id = latest.url_id)""",
        [(page.key, run.account or "", page.visit_id) for page in pages],
    )
