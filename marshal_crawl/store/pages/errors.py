"""Read what went wrong in a run: errors, broken URLs, and the links that lead to them."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from marshal_crawl.model.queries import without_tracking
from marshal_crawl.model.unsafe import UNSAFE_MARK
from marshal_crawl.model.urls import keep_parameters
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.columns import PARENT_JOIN
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import read_links

_AT_ONCE = 256
_ANSWERED = f"""FROM visit v JOIN response r ON r.id = v.response_id
    LEFT JOIN url u ON u.id = v.url_id {PARENT_JOIN.format("v")}
    WHERE v.run_id = ? AND v.rank > ? AND v.rank < ?"""
# No link leads to the start page.
_IS_BROKEN = "coalesce(r.status, 400) >= 400 AND v.depth > 1"
_HAS_ERROR = "v.error IS NOT NULL"


class Fault(NamedTuple):
    rank: int
    url: str
    status: int | None
    reason: str | None
    error: str | None
    parent_url: str | None


def errors_of(db: Database, run: Run, after: int = -1) -> Iterator[Fault]:
    return _faults(db, run, _HAS_ERROR, after)


def broken_urls(db: Database, run: Run, after: int = -1) -> Iterator[Fault]:
    """Yield those that gave no answer, or a status of 400 or more."""
    return _faults(db, run, _IS_BROKEN, after)


def count_broken(db: Database, run: Run) -> int:
    sql = f"SELECT count(*) {_ANSWERED} AND {_IS_BROKEN}"
    return int(db.scalar(sql, (run.id, -1, run.labelled)))


def links_to(
    db: Database, run: Run, targets: Collection[str], after: int = -1
) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the rank and URL of each page that has links, and the targets that it links to."""
    keys, wanted = run.description.get("keys"), frozenset(targets)
    sql = f"""SELECT rank, url, links FROM visit LEFT JOIN url ON url.id = url_id
        WHERE run_id = ? AND rank > ? AND rank < ? AND links IS NOT NULL
        ORDER BY rank LIMIT {_AT_ONCE}"""
    while wanted and (pages := db.query(sql, (run.id, after, run.labelled))):
        for rank, url, body_id in pages:
            links = read_links(db, body_id)
            if run.account is not None:
                links = [link.removesuffix(UNSAFE_MARK) for link in links]
            if keys is not None:
                links = [keep_parameters(link, keys) if "?" in link else link for link in links]
            else:
                links += [without_tracking(link) for link in links if "?" in link]
            yield rank, url, sorted(wanted.intersection(links))
        after = pages[-1][0]


def _faults(db: Database, run: Run, condition: str, after: int) -> Iterator[Fault]:
    sql = f"""SELECT v.rank, u.url, r.status, r.reason, v.error, pu.url
        {_ANSWERED} AND {condition} ORDER BY v.rank LIMIT {_AT_ONCE}"""
    while True:
        rows = db.query(sql, (run.id, after, run.labelled))
        yield from map(Fault._make, rows)
        if len(rows) < _AT_ONCE:
            return
        after = rows[-1][0]
