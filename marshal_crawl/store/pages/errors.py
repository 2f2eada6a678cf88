"""Read what went wrong in a run: errors, broken URLs, and the links that lead to them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from marshal_crawl.model.outcome import State
from marshal_crawl.model.queries import without_tracking
from marshal_crawl.model.unsafe import UNSAFE_MARK
from marshal_crawl.model.urls import keep_parameters, without_query
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.columns import PARENT_JOIN
from marshal_crawl.store.pages.expiry import PRUNED
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import read_links
from marshal_crawl.store.urls import URL_ID

_AT_ONCE = 256
_SHORT_LIST_BYTES = 100_000
_ANSWERED = f"""FROM visit v JOIN response r ON r.id = v.response_id
    LEFT JOIN url u ON u.id = v.url_id {PARENT_JOIN.format("v")}
    WHERE v.run_id = ? AND v.rank > ? AND v.rank < ?"""
# No link leads to the start page.
_IS_BROKEN = "coalesce(r.status, 400) >= 400 AND v.depth > 1"
_COUNT_BROKEN = f"SELECT count(*) {_ANSWERED} AND {_IS_BROKEN}"
_HAS_ERROR = "v.error IS NOT NULL"


class Fault(NamedTuple):
    rank: int
    url: str
    status: int | None
    reason: str | None
    error: str | None
    parent_url: str | None
    # False if its parent is a sitemap, or a page whose links this run could not read.
    is_found_on_a_page: bool


def errors_of(db: Database, run: Run, after: int = -1) -> Iterator[Fault]:
    return _faults(db, run, _HAS_ERROR, after)


def broken_urls(db: Database, run: Run, after: int = -1, url: str | None = None) -> Iterator[Fault]:
    """Yield those that gave no answer, or a status of 400 or more: all, or the one with `url`."""
    if url is None:
        return _faults(db, run, _IS_BROKEN, after)
    return _faults(db, run, f"{_IS_BROKEN} AND v.url_id = {URL_ID}", after, url)


def count_broken(db: Database, run: Run) -> int | None:
    """Return None for a run that was pruned before it was counted."""
    [(saved, kept)] = db.query("SELECT broken, kept FROM run WHERE id = ?", (run.id,))
    if kept == PRUNED or (saved is not None and run.outcome.state is not State.RUNNING):
        return None if saved is None else int(saved)
    return int(db.scalar(_COUNT_BROKEN, (run.id, -1, run.labelled)))


def save_broken_count(db: Database, run_id: int) -> None:
    """Keep the count, which takes a pass over the run and cannot be made once that is pruned."""
    labelled = db.scalar("SELECT labelled FROM run WHERE id = ?", (run_id,))
    sql = f"UPDATE run SET broken = ({_COUNT_BROKEN}) WHERE id = ?"
    db.execute(sql, (run_id, -1, labelled, run_id))


def links_to(
    db: Database, run: Run, broken: Collection[Fault], after: int = -1
) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the rank and URL of each page that links to any of these URLs, and which they are.

    Now and then comes a page with none, so that a reader who is short of time can stop.
    """
    wanted = frozenset(each.url for each in broken)
    # These count even if the page spells them otherwise.
    found_on = defaultdict[str | None, list[str]](list)
    for each in broken:
        found_on[each.parent_url].append(each.url)
    # Looking for a single URL in the bytes is many times quicker than reading the list.
    needle = without_query(min(wanted)).encode() if len(wanted) == 1 else b""
    sql = f"""SELECT v.rank, u.url, v.links, b.data FROM visit v LEFT JOIN url u ON u.id = v.url_id
        LEFT JOIN body b ON b.id = v.links AND b.chain = 0 AND b.size < {_SHORT_LIST_BYTES}
        WHERE v.run_id = ? AND v.rank > ? AND v.rank < ? AND v.links IS NOT NULL
        ORDER BY v.rank LIMIT {_AT_ONCE}"""
    while wanted and (pages := db.query(sql, (run.id, after, run.labelled))):
        after = pages[-1][0]
        for rank, url, body_id, data in pages:
            if data is None or needle in data or url in found_on or rank == after:
                links = read_links(db, body_id) if data is None else data.decode().split("\n")
                targets = wanted.intersection(_as_followed(run, links)).union(found_on.get(url, ()))
                if targets or rank == after:
                    yield rank, url, sorted(targets)


def _as_followed(run: Run, links: list[str]) -> list[str]:
    if run.account is not None:
        links = [link.removesuffix(UNSAFE_MARK) for link in links]
    if (keys := run.description.get("keys")) is not None:
        return [keep_parameters(link, keys) if "?" in link else link for link in links]
    return links + [without_tracking(link) for link in links if "?" in link]


def _faults(db: Database, run: Run, condition: str, after: int, *values: str) -> Iterator[Fault]:
    sql = f"""SELECT v.rank, u.url, r.status, r.reason, v.error, pu.url,
        EXISTS (SELECT 1 FROM visit p
            WHERE p.run_id = v.run_id AND p.url_id = v.parent_id AND p.links IS NOT NULL)
        {_ANSWERED} AND {condition} ORDER BY v.rank LIMIT {_AT_ONCE}"""
    while True:
        rows = db.query(sql, (run.id, after, run.labelled, *values))
        yield from map(Fault._make, rows)
        if len(rows) < _AT_ONCE:
            return
        after = rows[-1][0]
