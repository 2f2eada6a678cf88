"""Hand out waiting visits and due clues to a run's workers, a batch at a time.

A claim raises `Busy` where it would wait for another writer.
"""

from functools import partial

from marshal_crawl.model.page import QueuedUrl
from marshal_crawl.model.themes.clues import Clue
from marshal_crawl.model.urls import origin_of
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.visits import QUEUED_COLUMNS, WAITING
from marshal_crawl.store.themes.clues import CLUE_COLUMNS
from marshal_crawl.store.workers.workers import UNCLAIMED

NO_END = 2**62
_VISITS = f"""SELECT id FROM visit
    WHERE run_id = ? AND rank >= ? AND rank < ? AND state = {WAITING} AND {UNCLAIMED}
    ORDER BY rank LIMIT ?"""
_CLUES = f"""SELECT coalesce(worker_id, 0), {CLUE_COLUMNS} FROM clue
    WHERE theme = ? AND waiting_since IS NOT NULL AND coalesce(crawl_id, 0) <> ? AND {UNCLAIMED}
    ORDER BY waiting_since, id LIMIT ?"""


def open_ranks(db: Database, run_id: int, max_pages: int | None) -> range:
    """Return the ranks that are not final, and that should hold the pages which the run still
    needs.
    """
    [(labelled, pages)] = db.query("SELECT labelled, pages FROM run WHERE id = ?", (run_id,))
    if not max_pages:
        return range(labelled, NO_END)
    return range(labelled, labelled + (max_pages - pages) * (labelled + 1) // (pages + 1))


def claim_visits(
    db: Database, run_id: int, worker: int, ranks: range, most: int, *, has_none: bool
) -> list[QueuedUrl]:
    """Claim waiting visits.

    With `has_none`, it gets its own again: a lost connection may have hidden them from it.
    """
    among = (run_id, ranks.start, ranks.stop, worker if has_none else 0)
    if not db.query(_VISITS, (*among, 1)):
        return []
    claim = partial(
        db.query,
        f"""WITH picked AS MATERIALIZED ({_VISITS} {db.skip_locked})
        UPDATE visit SET worker_id = ? WHERE id IN (SELECT id FROM picked)
        RETURNING {QUEUED_COLUMNS}""",
        (*among, most, worker),
    )
    # Where claimed rows can be skipped, a claim need not take turns with the run's commits.
    rows = claim() if db.skip_locked else db.retry_transaction(claim, wait=False)
    return [QueuedUrl(*row) for row in sorted(rows, key=lambda row: row[1])]


def claim_clues(
    db: Database, theme: str, crawl_id: int, worker: int, most: int, width: int, *, has_none: bool
) -> list[Clue]:
    """Claim due clues. The workers take `width` different clues in all, unless that is negative."""

    def claim() -> list[Clue]:
        sql = "SELECT id, taken FROM worker WHERE id = (SELECT crew FROM worker WHERE id = ?)"
        clues = []
        for leader_id, taken in db.query(sql, (worker,)):
            for former, *clue in db.query(f"{_CLUES} {db.skip_locked}", (*among, most)):
                # The workers of earlier crews have lower ids.
                if former >= leader_id or taken != width:
                    taken += former < leader_id
                    clues.append(Clue(*clue))
            db.execute("UPDATE worker SET taken = ? WHERE id = ?", (taken, leader_id))
        db.execute_many(
            "UPDATE clue SET worker_id = ? WHERE id = ?", [(worker, c.id) for c in clues]
        )
        return clues

    among = (theme, crawl_id, worker if has_none else 0)
    return db.retry_transaction(claim, wait=False) if db.query(_CLUES, (*among, 1)) else []


def has_open_clues(
    db: Database, theme: str, crawl_id: int, leader_id: int, width: int, *, but_own: bool
) -> bool:
    """Tell whether the workers have yet to end a clue, claimed or not, or one but the leader's."""
    is_full = db.scalar("SELECT taken FROM worker WHERE id = ?", (leader_id,)) == width
    sql = """SELECT 1 FROM clue WHERE theme = ? AND waiting_since IS NOT NULL
        AND coalesce(crawl_id, 0) <> ? AND coalesce(worker_id, 0) >= ?
        AND coalesce(worker_id, 0) <> ? LIMIT 1"""
    workers = (leader_id if is_full else 0, leader_id if but_own else -1)
    return db.scalar(sql, (theme, crawl_id, *workers)) is not None


def has_many_hosts(db: Database, theme: str) -> bool:
    """Tell whether a theme's due clues are on more than one host."""
    sql = "SELECT min(url), max(url) FROM clue WHERE theme = ? AND waiting_since IS NOT NULL"
    [(first, last)] = db.query(sql, (theme,))
    return first is not None and origin_of(first) != origin_of(last)
