"""Keep a run's URLs: its frontier, and the labels that put its pages in breadth-first order."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from marshal_crawl.model.page import QueuedUrl, Skip
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.columns import PARENT_JOIN, TRAIL_JOIN
from marshal_crawl.store.urls import URL_ID, UrlId, add_urls, look_up_urls

WAITING, FETCHED, LEFT_OUT = range(3)
_SHORT_LIST = 32_000
_AT_ONCE = 500


class Label(NamedTuple):
    url: str
    rank: int
    depth: int
    trail_key: int | None
    skip: Skip | None


class Trail(NamedTuple):
    key: int
    parent_url: str
    titles: str


class Visit(NamedTuple):
    id: int
    key: UrlId
    url: str
    depth: int
    state: int
    skip: str | None
    good: int
    incomplete: int
    response_id: int | None
    error: str | None
    title: str | None
    links: int | None
    has_screenshot: bool
    has_pdf: bool
    final_url: str | None
    status: int | None
    reason: str | None
    body: int | None
    md5: str | None
    parent_url: str | None
    parent_titles: str | None
    serial: int
    requests: int | None
    canonical: str | None
    stand_in: int | None
    documents: int | None
    text_hash: int | None
    is_variant: int
    signs: int | None

    @property
    def is_success(self) -> bool:
        return 200 <= (self.status or 0) < 300

    @property
    def cause(self) -> str:
        """Say why this is not the answer that was wanted, for a message."""
        return self.error or f"It answered {self.status} {self.reason or ''}".rstrip()


_SELECT_ANY = f"""
    SELECT v.id, v.url_id, u.url, v.depth, v.state, v.skip, v.good, v.incomplete, v.response_id,
        v.error, v.title, v.links, v.screenshot IS NOT NULL, v.pdf IS NOT NULL,
        r.url, r.status, r.reason, r.body, r.md5, pu.url, t.titles, v.serial, v.requests,
        v.canonical, v.stand_in, v.documents, v.text_hash, v.is_variant, v.signs
    FROM visit v LEFT JOIN url u ON u.id = v.url_id
    LEFT JOIN response r ON r.id = v.response_id
    {PARENT_JOIN.format("v")} {TRAIL_JOIN.format("v")}"""
_SELECT = f"{_SELECT_ANY} WHERE v.run_id = ?"
# Of a visit, with no alias: what a QueuedUrl has.
QUEUED_COLUMNS = "(SELECT url FROM url WHERE url.id = visit.url_id), rank, depth"


def visits_by_id(db: Database, ids: Sequence[int]) -> list[Visit]:
    rows = db.query_among(f"{_SELECT_ANY} WHERE v.id IN ({{}}) ORDER BY v.id", (), ids)
    return list(map(Visit._make, rows))


def read_links(db: Database, body_id: int | None) -> list[str]:
    return split_links(read_body(db, body_id)) if body_id else []


def split_links(stored: bytes) -> list[str]:
    return stored.decode().split("\n")


class Visits:
    def __init__(self, db: Database, run_id: int) -> None:
        self._db = db
        self._run_id = run_id

    def forget_labels(self) -> None:
        """Make ready to resume: keep what was fetched, and label it all again.

        Pages whose host failed wait again, and may lead to new pages at any rank.
        """
        db, run = self._db, (self._run_id,)
        db.execute("UPDATE run SET labelled = 0 WHERE id = ?", run)
        db.execute(
            f"DELETE FROM visit WHERE run_id = ? AND state <> {FETCHED} AND fetched_at IS NULL", run
        )
        db.execute(
            f"""UPDATE visit SET rank = NULL, stand_in = NULL, is_variant = 0,
                state = CASE WHEN failed = 1 THEN {WAITING} ELSE {FETCHED} END,
                skip = page_skip
            WHERE run_id = ?""",
            run,
        )

    def add_labels(self, labels: Sequence[Label], trails: Sequence[Trail]) -> None:
        db = self._db
        with db.transaction():
            ids = add_urls(db, [*(t.parent_url for t in trails), *(each.url for each in labels)])
            parents: dict[int | None, UrlId] = {t.key: ids[t.parent_url] for t in trails}
            db.execute_many(
                "INSERT INTO trail (parent_id, key, titles) VALUES (?, ?, ?) "
                "ON CONFLICT DO NOTHING",
                [(parents[trail.key], trail.key, trail.titles) for trail in trails],
            )
            db.execute_many(
                f"""INSERT INTO visit (
                    run_id, url_id, rank, depth, parent_id, trail_key, skip, state
                ) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (run_id, url_id) DO UPDATE SET
                    rank = excluded.rank, depth = excluded.depth, parent_id = excluded.parent_id,
                    trail_key = excluded.trail_key, skip = coalesce(excluded.skip, visit.skip),
                    state = CASE WHEN excluded.skip IS NULL THEN visit.state ELSE {LEFT_OUT} END""",
                [
                    (self._run_id, ids[url], rank, depth, parents.get(trail_key), trail_key)
                    + ((skip.value, LEFT_OUT) if skip else (None, WAITING))
                    for url, rank, depth, trail_key, skip in labels
                ],
            )

    def add_provisional(self, queued_urls: Sequence[QueuedUrl], worker: int | None) -> None:
        def add() -> None:
            ids = add_urls(self._db, [each.url for each in queued_urls])
            self._db.execute_many(
                f"""INSERT INTO visit (run_id, url_id, depth, worker_id, state)
                VALUES (?, ?, ?, ?, {WAITING}) ON CONFLICT (run_id, url_id) DO NOTHING""",
                [(self._run_id, ids[each.url], each.depth, worker) for each in queued_urls],
            )

        if queued_urls:
            self._db.retry_transaction(add, wait=False)

    def known(self, urls: Iterable[str], *, labelled_only: bool) -> set[str]:
        """Return those of these URLs that the run has met."""
        # Written so that the planner cannot prefer the index by rank.
        condition = "AND coalesce(rank, -1) >= 0" if labelled_only else ""
        met = f"(SELECT 1 FROM visit WHERE run_id = ? AND url_id = u.id {condition})"
        return {url for url, _ in look_up_urls(self._db, sorted(urls), met, (self._run_id,))}

    def waiting(self, first_rank: int, count: int) -> list[QueuedUrl]:
        rows = self._db.query(
            f"""SELECT {QUEUED_COLUMNS} FROM visit
            WHERE run_id = ? AND rank >= ? AND state = {WAITING} ORDER BY rank LIMIT ?""",
            (self._run_id, first_rank, count),
        )
        return [QueuedUrl(*row) for row in rows]

    def settled(self, first_rank: int, count: int) -> list[Visit]:
        """Return the visits from this rank up to the first that still waits."""
        blocked = self._db.scalar(
            f"""SELECT rank FROM visit
            WHERE run_id = ? AND rank >= ? AND rank < ? AND state = {WAITING}
            ORDER BY rank LIMIT 1""",
            (self._run_id, first_rank, first_rank + count),
        )
        end = first_rank + count if blocked is None else blocked
        sql = f"{_SELECT} AND v.rank >= ? AND v.rank < ? ORDER BY v.rank"
        return [Visit(*row) for row in self._db.query(sql, (self._run_id, first_rank, end))]

    def labelled(self) -> Iterator[list[Visit]]:
        """Yield the visits that are final, in batches and in order."""
        end = self._db.scalar("SELECT labelled FROM run WHERE id = ?", (self._run_id,))
        for rank in range(0, end, _AT_ONCE):
            yield self.settled(rank, min(_AT_ONCE, end - rank))

    def fetched(self) -> Iterator[list[Visit]]:
        """Yield in batches all that were fetched, with a rank or ahead of it."""
        sql = f"{_SELECT} AND v.state = {FETCHED} AND v.url_id > ? ORDER BY 2 LIMIT {_AT_ONCE}"
        after = 0
        while rows := self._db.query(sql, (self._run_id, after)):
            yield (visits := list(map(Visit._make, rows)))
            after = visits[-1].key

    def by_keys(self, keys: Sequence[UrlId]) -> list[Visit]:
        sql = f"{_SELECT} AND v.state = {FETCHED} AND v.url_id IN ({{}})"
        return list(map(Visit._make, self._db.query_among(sql, (self._run_id,), keys)))

    def by_url(self, url: str) -> Visit:
        [row] = self._db.query(f"{_SELECT} AND v.url_id = {URL_ID}", (self._run_id, url))
        return Visit(*row)

    def row_before(self, url: str, later: Visit) -> Visit | None:
        """Return the visit of this URL, if it was fetched and ranks before another."""
        sql = f"""{_SELECT} AND v.url_id = {URL_ID} AND v.state = {FETCHED} AND v.page_skip IS NULL
            AND coalesce(v.rank, -1) BETWEEN 0 AND (SELECT rank FROM visit WHERE id = ?)"""
        rows = self._db.query(sql, (self._run_id, url, later.id))
        return Visit(*rows[0]) if rows else None

    def links_of(self, visit: Visit, lists: dict[int, bytes] | None = None) -> list[str]:
        if lists and visit.links and (ready := lists.get(visit.links)):
            return split_links(ready)
        return read_links(self._db, visit.links)

    def links_among(self, visits: Sequence[Visit]) -> dict[int, bytes]:
        """Return the visits' lists of links by id. Long ones are left to `links_of`."""
        sql = f"SELECT id, data FROM body WHERE size < {_SHORT_LIST} AND chain = 0 AND id IN ({{}})"
        return dict(self._db.query_among(sql, (), [each.links for each in visits if each.links]))

    def skip(self, visit: Visit, reason: Skip) -> None:
        self._db.execute("UPDATE visit SET skip = ? WHERE id = ?", (reason.value, visit.id))

    def mark_variants(self, ids: Sequence[int]) -> None:
        self._db.execute_many("UPDATE visit SET is_variant = 1 WHERE id = ?", [(n,) for n in ids])

    def move(self, ranks: dict[str, int]) -> None:
        self._db.execute_many(
            f"UPDATE visit SET rank = ? WHERE run_id = ? AND url_id = {URL_ID}",
            [(rank, self._run_id, url) for url, rank in ranks.items()],
        )

    def release(self, urls: Sequence[str]) -> list[QueuedUrl]:
        """Take back the leaving out of these URLs, and return those that have no answer yet."""
        self._db.execute_many(
            f"""UPDATE visit SET skip = page_skip, worker_id = NULL, state = CASE
                WHEN fetched_at IS NULL OR failed = 1 THEN {WAITING} ELSE {FETCHED} END
            WHERE run_id = ? AND url_id = {URL_ID}""",
            [(self._run_id, url) for url in urls],
        )
        sql = f"""SELECT {QUEUED_COLUMNS} FROM visit
            WHERE run_id = ? AND url_id = {URL_ID} AND state = {WAITING}"""
        return [QueuedUrl(*row) for url in urls for row in self._db.query(sql, (self._run_id, url))]

    def skip_rest(self, first_rank: int, reason: Skip) -> list[tuple[str, int]]:
        """Leave out all from this rank on, and count them by reason."""
        where, parameters = "WHERE run_id = ? AND rank >= ?", (self._run_id, first_rank)
        self._db.execute(
            f"""UPDATE visit SET state = {LEFT_OUT},
                skip = CASE WHEN state = {LEFT_OUT} THEN skip ELSE ? END {where}""",
            (reason.value, *parameters),
        )
        counts = self._db.query(f"SELECT skip, count(*) FROM visit {where} GROUP BY 1", parameters)
        return [(skip, count) for skip, count in counts]
