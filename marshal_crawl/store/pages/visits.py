"""A run's URLs: its frontier, and the labels that put its pages in breadth-first order."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from marshal_crawl.model.page import QueuedUrl, Skip
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.db.database import Database

WAITING, FETCHED, LEFT_OUT = range(3)
_SHORT_LIST = 32_000
_AT_ONCE = 500


class Label(NamedTuple):
    key: int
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
    key: int
    url: str
    depth: int
    state: int
    skip: str | None
    good: int
    incomplete: int
    response_id: int | None
    error: str | None
    title: str | None
    links: bytes | None
    has_screenshot: bool
    has_pdf: bool
    final_url: str | None
    status: int | None
    reason: str | None
    body: bytes | None
    md5: str | None
    parent_url: str | None
    parent_titles: str | None
    serial: int
    stand_in: int | None
    documents: bytes | None

    @property
    def is_success(self) -> bool:
        return 200 <= (self.status or 0) < 300

    @property
    def cause(self) -> str:
        """Why this is not the answer that was wanted, for a message."""
        return self.error or f"It answered {self.status} {self.reason or ''}".rstrip()


_SELECT_ANY = """
    SELECT v.id, v.key, v.url, v.depth, v.state, v.skip, v.good, v.incomplete, v.response_id,
        v.error, v.title, v.links, v.screenshot IS NOT NULL, v.pdf IS NOT NULL,
        r.url, r.status, r.reason, r.body, r.md5, t.parent_url, t.titles, v.serial,
        v.stand_in, v.documents
    FROM visit v
    LEFT JOIN response r ON r.id = v.response_id
    LEFT JOIN trail t ON t.key = v.trail_key"""
_SELECT = f"{_SELECT_ANY} WHERE v.run_id = ?"


def visits_by_id(db: Database, ids: Sequence[int]) -> list[Visit]:
    rows = db.query_among(f"{_SELECT_ANY} WHERE v.id IN ({{}}) ORDER BY v.id", (), ids)
    return list(map(Visit._make, rows))


def read_links(db: Database, digest: bytes | None) -> list[str]:
    return read_body(db, digest).decode().split("\n") if digest else []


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
            f"""UPDATE visit SET rank = NULL, stand_in = NULL,
                state = CASE WHEN failed = 1 THEN {WAITING} ELSE {FETCHED} END,
                skip = page_skip
            WHERE run_id = ?""",
            run,
        )

    def add_labels(self, labels: Iterable[Label], trails: Iterable[Trail]) -> None:
        self._db.execute_many(
            "INSERT INTO trail (key, parent_url, titles) VALUES (?, ?, ?) "
            "ON CONFLICT (key) DO NOTHING",
            trails,
        )
        self._db.execute_many(
            f"""INSERT INTO visit (run_id, key, url, rank, depth, trail_key, skip, state)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (run_id, key) DO UPDATE SET
                rank = excluded.rank, depth = excluded.depth, trail_key = excluded.trail_key,
                skip = coalesce(excluded.skip, visit.skip),
                state = CASE WHEN excluded.skip IS NULL THEN visit.state ELSE {LEFT_OUT} END""",
            [
                (self._run_id, *label[:5], label.skip.value, LEFT_OUT)
                if label.skip
                else (self._run_id, *label, WAITING)
                for label in labels
            ],
        )

    def add_provisional(self, queued_urls: Iterable[QueuedUrl], worker: int | None) -> None:
        sql = f"""INSERT INTO visit (run_id, key, url, depth, worker_id, state)
            VALUES (?, ?, ?, ?, ?, {WAITING}) ON CONFLICT (run_id, key) DO NOTHING"""
        if rows := [(self._run_id, each.key, each.url, each.depth, worker) for each in queued_urls]:
            self._db.retry_transaction(lambda: self._db.execute_many(sql, rows))

    def known(self, keys: Sequence[int], *, labelled_only: bool) -> set[int]:
        # Written so that the planner cannot prefer the index by rank.
        condition = "AND coalesce(rank, -1) >= 0" if labelled_only else ""
        sql = f"SELECT key FROM visit WHERE run_id = ? {condition} AND key IN ({{}})"
        return {key for (key,) in self._db.query_among(sql, (self._run_id,), keys)}

    def waiting(self, first_rank: int, count: int) -> list[QueuedUrl]:
        rows = self._db.query(
            f"""SELECT key, url, rank, depth, failed FROM visit
            WHERE run_id = ? AND rank >= ? AND state = {WAITING} ORDER BY rank LIMIT ?""",
            (self._run_id, first_rank, count),
        )
        return [QueuedUrl(*row) for row in rows]

    def settled(self, first_rank: int, count: int) -> list[Visit]:
        """The visits from this rank up to the first that still waits."""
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
        sql = f"{_SELECT} AND v.key > ? AND v.state = {FETCHED} ORDER BY v.key LIMIT {_AT_ONCE}"
        after = -(2**63)
        while rows := self._db.query(sql, (self._run_id, after)):
            yield (visits := list(map(Visit._make, rows)))
            after = visits[-1].key

    def by_keys(self, keys: Sequence[int]) -> list[Visit]:
        sql = f"{_SELECT} AND v.state = {FETCHED} AND v.key IN ({{}})"
        return list(map(Visit._make, self._db.query_among(sql, (self._run_id,), keys)))

    def by_url(self, url: str) -> Visit:
        [row] = self._db.query(f"{_SELECT} AND v.key = ?", (self._run_id, key_of(url)))
        return Visit(*row)

    def links_of(self, visit: Visit, lists: dict[bytes, bytes] | None = None) -> list[str]:
        if lists and visit.links and (ready := lists.get(visit.links)):
            return ready.decode().split("\n")
        return read_links(self._db, visit.links)

    def links_among(self, visits: Sequence[Visit]) -> dict[bytes, bytes]:
        """The visits' lists of links by digest, in one query. Long ones are left to `links_of`."""
        sql = (
            f"SELECT digest, data FROM body WHERE length(data) < {_SHORT_LIST} AND digest IN ({{}})"
        )
        return dict(self._db.query_among(sql, (), [each.links for each in visits if each.links]))

    def skip(self, visit: Visit, reason: Skip) -> None:
        self._db.execute("UPDATE visit SET skip = ? WHERE id = ?", (reason.value, visit.id))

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
