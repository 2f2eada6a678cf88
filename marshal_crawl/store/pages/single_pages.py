"""Read and add to single pages of runs."""

from collections.abc import Collection, Mapping

import orjson

from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Header
from marshal_crawl.model.tables import Table
from marshal_crawl.store.bodies import BodyWriter, read_body
from marshal_crawl.store.db.database import Database, placeholders
from marshal_crawl.store.pages.results import earlier_bodies
from marshal_crawl.store.pages.visits import FETCHED, Visit
from marshal_crawl.store.urls import URL_ID


def newest_run_with(db: Database, run_ids: Collection[int], url: str) -> int | None:
    """Return which of these runs was the last to get a final row for the URL."""
    run_id: int | None = db.scalar(
        f"""SELECT v.run_id FROM visit v JOIN run n ON n.id = v.run_id
        WHERE v.run_id IN ({placeholders(len(run_ids))}) AND v.url_id = {URL_ID}
            AND v.state = {FETCHED} AND v.skip IS NULL AND v.rank + 0 < n.labelled
        ORDER BY v.serial DESC LIMIT 1""",
        [*run_ids, url],
    )
    return run_id


def store_elements(db: Database, visit_id: int, elements: Mapping[Table, Body]) -> None:
    bodies = BodyWriter(db)
    sql = "SELECT url_id FROM visit WHERE id = ?"
    bodies.expect(earlier_bodies(db, [db.scalar(sql, (visit_id,))], [t.view for t in elements]))
    ids = {table: bodies.add(body) for table, body in elements.items()}
    bodies.write()
    for table, body_id in ids.items():
        db.execute(f"UPDATE visit SET {table.view} = ? WHERE id = ?", (body_id, visit_id))


def stored_answer(db: Database, visit: Visit) -> FetchResult:
    """Return enough of a page's answer to read the page again."""
    kind = db.scalar("SELECT content_type FROM response WHERE id = ?", (visit.response_id,))
    return FetchResult(
        visit.final_url or visit.url,
        visit.status,
        headers=[] if kind is None else [("Content-Type", kind)],
        body=None if visit.body is None else Body(read_body(db, visit.body)),
    )


def stored_headers(db: Database, visit: Visit) -> list[Header]:
    text = db.scalar("SELECT headers FROM response WHERE id = ?", (visit.response_id,))
    return [(name, value) for name, value in orjson.loads(text or "[]")]
