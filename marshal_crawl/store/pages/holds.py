"""Keep the runs that are held, and find what is in force for the pages of a run."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from marshal_crawl.model.outcome import State
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.expiry import PRUNED
from marshal_crawl.store.pages.runs import Run, get_run
from marshal_crawl.store.urls import UrlId

_AT_ONCE = 500
_PUBLISHED = f"('{State.DONE}', '{State.INCOMPLETE}')"
# A later round of the same harvest takes a hold's place, and so does a good one that is as wide.
HELD_RUNS = f"""SELECT h.id FROM run h WHERE h.state = '{State.HELD}' AND NOT EXISTS (
    SELECT 1 FROM run n WHERE n.site = h.site AND n.id > h.id AND (
        n.identity = h.identity AND (n.state = '{State.HELD}' OR n.state IN {_PUBLISHED})
        OR n.variant = h.variant AND n.state IN {_PUBLISHED} AND n.is_query = 0
            AND n.pages >= h.pages))"""


class HeldPage(NamedTuple):
    url: str
    cause: str
    # The visit in force, and the held run's own, if it met the page.
    old_visit: int
    new_visit: int | None
    # Whether accepting the run makes the page gone.
    goes: bool


def held_runs(db: Database, site: str | None = None) -> list[Run]:
    """Return the runs whose hold has not ended, the oldest first."""
    sql = f"{HELD_RUNS} {'AND h.site = ?' if site else ''} ORDER BY h.id"
    return [get_run(db, run_id) for (run_id,) in db.query(sql, [site] if site else [])]


def last_published(db: Database, run: Run) -> int | None:
    """Return the id of the same harvest's last run that came into force."""
    sql = f"""SELECT id FROM run WHERE identity = ? AND id < ? AND state IN {_PUBLISHED}
        AND kept <> {PRUNED} ORDER BY id DESC LIMIT 1"""
    run_id: int | None = db.scalar(sql, (run.identity, run.id))
    return run_id


def save_held_pages(db: Database, run: Run, pages: Iterable[HeldPage]) -> None:
    """Store them in place of those of the harvest's earlier holds."""
    with db.transaction():
        forget_held_pages(db, run)
        db.execute_many(
            """INSERT INTO held_page (run_id, position, url, cause, old_visit, new_visit, goes)
            VALUES (?, ?, ?, ?, ?, ?, ?)""",
            ((run.id, n, *page[:-1], int(page.goes)) for n, page in enumerate(pages)),
        )


def forget_held_pages(db: Database, run: Run) -> None:
    db.execute(
        f"""DELETE FROM held_page WHERE run_id IN (
            SELECT id FROM run WHERE identity = ? AND (state = '{State.HELD}' OR id = ?))""",
        (run.identity, run.id),
    )


def held_pages(db: Database, run_id: int, first: int = 0) -> Iterator[HeldPage]:
    """Yield the pages at fault, from the position `first`, and then those that only vanished."""
    sql = """SELECT url, cause, old_visit, new_visit, goes FROM held_page
        WHERE run_id = ? AND position >= ? ORDER BY position LIMIT ?"""
    while rows := db.query(sql, (run_id, first, _AT_ONCE)):
        yield from (HeldPage._make((*row[:-1], bool(row[-1]))) for row in rows)
        first += len(rows)


def count_held_pages(db: Database, run_id: int) -> tuple[int, int]:
    """Return how many there are, and how many of them accepting the run makes gone."""
    sql = "SELECT count(*), coalesce(sum(goes), 0) FROM held_page WHERE run_id = ?"
    [(count, going)] = db.query(sql, (run_id,))
    return count, int(going)


def shown_visits(db: Database, run: Run, keys: Sequence[UrlId]) -> dict[UrlId, int]:
    """Return, by key, the good visits that the views show to the run's account."""
    sql = "SELECT url_id, page_visit FROM latest WHERE account = ? AND good = 1 AND url_id IN ({})"
    return dict(db.query_among(sql, (run.account or "",), keys))


def set_stand_ins(db: Database, rows: Iterable[tuple[int, str | None, int]]) -> None:
    """Let last good visits stand in for failed ones. A row is the good id, its skip, the other."""
    db.execute_many(
        """UPDATE visit SET stand_in = ?, skip = ?,
            documents = (SELECT good.documents FROM visit good WHERE good.id = ?) WHERE id = ?""",
        [(good, skip, good, failed) for good, skip, failed in rows],
    )


def fetch_again(db: Database, visit_ids: Iterable[int]) -> None:
    """Have a resumed run ask again for these, as for pages whose host failed."""
    db.execute_many(
        "UPDATE visit SET failed = 1, response_id = NULL WHERE id = ?", [(n,) for n in visit_ids]
    )


def assets_of(db: Database, run: Run) -> Iterator[list[tuple[int, int | None]]]:
    """Yield the run's assets in batches: each one's key, and its status if it has a body."""
    sql = """SELECT a.key, CASE WHEN r.body IS NOT NULL THEN r.status END
        FROM asset a JOIN response r ON r.id = a.response_id
        WHERE a.run_id = ? AND a.key > ? ORDER BY a.key LIMIT ?"""
    after = -(2**63)
    while rows := db.query(sql, (run.id, after, _AT_ONCE)):
        yield [(key, status) for key, status in rows]
        after = rows[-1][0]


def missing_asset(db: Database, run: Run) -> tuple[str, str, bool] | None:
    """Return the URL and error of an asset that the run lacks, and whether its host is at fault."""
    sql = """SELECT a.url, coalesce(a.error, 'It answered ' || r.status),
            r.status IS NOT NULL OR a.error LIKE 'No answer%' AS is_hosts
        FROM asset a JOIN response r ON r.id = a.response_id
        WHERE a.run_id = ? AND a.url IS NOT NULL
        AND (r.status IS NULL OR r.status >= 500 OR r.status IN (408, 429))
        ORDER BY is_hosts DESC, a.key LIMIT 1"""
    return next(((url, error, bool(is_so)) for url, error, is_so in db.query(sql, (run.id,))), None)
