"""Read the answers that an archive of a selection holds: its pages, and all that they loaded."""

from collections.abc import Iterator
from typing import Any

from marshal_crawl.model.page import Asset
from marshal_crawl.store.bodies import open_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.responses import answer_from, redirects_from
from marshal_crawl.store.pages.rows import START, page_records
from marshal_crawl.store.pages.selection import Selection
from marshal_crawl.store.references import LATEST_VISITS

_ASSETS_AT_ONCE = 500
_ANSWER = """{1}.url, r.url, r.body,
    r.status, r.reason, r.protocol, r.headers, {0}.load_time, {0}.fetched_at, {0}.redirects"""
_RUN_ASSETS = f"""SELECT {_ANSWER.format("a", "a")}, a.key
    FROM asset a JOIN response r ON r.id = a.response_id
    WHERE a.run_id = ? AND a.key >= ? ORDER BY a.key LIMIT {_ASSETS_AT_ONCE}"""
_LATEST_ASSETS = f"""SELECT {_ANSWER.format("a", "a")}, own.key
    FROM asset own JOIN run n ON n.id = own.run_id
    JOIN latest_asset l ON l.key = own.key AND l.account = coalesce(n.account, '')
    JOIN asset a ON a.run_id = l.run_id AND a.key = l.key JOIN response r ON r.id = a.response_id
    WHERE own.run_id = ? AND own.key >= ? ORDER BY own.key LIMIT {_ASSETS_AT_ONCE}"""


def read_answers(db: Database, selection: Selection) -> Iterator[Asset]:
    """Yield each with the URL that was asked for, which is not its own after a redirect."""
    for row in _rows(db, selection):
        asked, url, body_id, status = row[:4]
        if body_id is not None and status is not None:
            answer = answer_from(url, row[3:9], open_body(db, body_id))
            answer.redirects = redirects_from(row[9])
            yield Asset(asked, answer)


def _rows(db: Database, selection: Selection) -> Iterator[tuple[Any, ...]]:
    yield from page_records(db, selection, [_ANSWER.format("v", "u")], START)
    given: set[int] = set()
    sql = _LATEST_ASSETS if selection.run_id is None else _RUN_ASSETS
    for run_id in _runs_of(db, selection):
        first = -(2**63)
        while rows := db.query(sql, (run_id, first)):
            for row in rows:
                if (identity := hash((row[-1], row[-2]))) not in given:
                    given.add(identity)
                    yield row
            first = rows[-1][-1] + 1


def _runs_of(db: Database, selection: Selection) -> list[int]:
    if selection.run_id is not None:
        return [selection.run_id]
    source, parameters = selection.source()
    shown = " UNION ".join(f"SELECT l.{column} {source}" for column in LATEST_VISITS)
    sql = f"SELECT DISTINCT run_id FROM visit WHERE id IN ({shown}) ORDER BY run_id"
    return [run_id for (run_id,) in db.query(sql, parameters * len(LATEST_VISITS))]
