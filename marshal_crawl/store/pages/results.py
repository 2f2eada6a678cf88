"""Storing a batch of fetched pages and assets."""

from collections.abc import Sequence

from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import GONE_STATUSES
from marshal_crawl.model.page import Asset, Page, Skip
from marshal_crawl.model.tables import ELEMENT_TABLES
from marshal_crawl.model.urls import WEB_SCHEMES, key_of
from marshal_crawl.store.db.counters import next_serial
from marshal_crawl.store.db.database import Database, Parameters
from marshal_crawl.store.packing import note_displaced_assets
from marshal_crawl.store.pages.responses import ResponseWriter
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import FETCHED, WAITING

_FINISH_VISIT = f"""
    UPDATE visit SET
        state = {FETCHED}, skip = ?, page_skip = ?, failed = ?, good = ?, incomplete = ?,
        response_id = ?, load_time = ?, fetched_at = ?, error = ?, title = ?, links = ?,
        documents = ?, screenshot = ?, pdf = ?,
        rendered = ?, {", ".join(f"{table.view} = ?" for table in ELEMENT_TABLES)}, serial = ?
    WHERE run_id = ? AND key = ? AND state = {WAITING}"""
_ADD_ASSET = """
    INSERT INTO asset (run_id, key, url, response_id, load_time, fetched_at, error)
    VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run_id, key) DO NOTHING"""
_PUBLISH_ASSET = """
    INSERT INTO latest_asset (key, account, good, run_id) VALUES (?, ?, ?, ?)
    ON CONFLICT (key, account) DO UPDATE SET good = excluded.good, run_id = excluded.run_id
    WHERE excluded.good >= latest_asset.good"""


def hash_ahead(pages: Sequence[Page], assets: Sequence[Asset]) -> None:
    """Much of the work of `store_results`, done before other writers have to wait for it."""
    for answer in [page.answer for page in pages] + [asset.answer for asset in assets]:
        if answer.body:
            answer.body.hash("md5")
            answer.body.hash("sha256")
    for page in pages:
        for body in filter(None, (page.text, page.screenshot, page.pdf, *page.elements.values())):
            body.hash("sha256")


def store_results(
    db: Database,
    run: Run,
    pages: Sequence[Page],
    assets: Sequence[Asset],
    *,
    publishes: bool = False,
) -> None:
    """Store a batch. A recrawl's assets wait for its judgement, unless `publishes` is set."""
    with db.transaction():
        responses = ResponseWriter(db, len(pages) + len(assets), run.account is not None)
        serial = next_serial(db)
        visits: list[Parameters] = []
        fetched: list[Parameters] = []
        published: list[tuple[int, int | None]] = []

        def add_asset(asset: Asset, response_id: int) -> None:
            key, answer = key_of(asset.url), asset.answer
            url = asset.url if asset.url.startswith(WEB_SCHEMES) else None
            times = (answer.load_time, answer.fetched_at)
            fetched.append((run.id, key, url, response_id, *times, answer.error))
            published.append((key, answer.status if answer.body else None))

        for asset in assets:
            add_asset(asset, response_id := responses.add(asset.answer))
            if asset.answer.url != asset.url and asset.answer.problem is None:
                add_asset(Asset(asset.answer.url, asset.answer), response_id)
        for page in pages:
            page_response = _response(page, responses)
            values = _visit(page, page_response, responses)
            visits.append((*values, serial, run.id, page.queued.key))
            is_redirected = page.answer.url != page.queued.url and not page.answer.problem
            if page_response and page.keeps_body and is_redirected:
                add_asset(Asset(page.answer.url, page.answer), page_response)
        responses.write()
        db.execute_many(_FINISH_VISIT, visits)
        db.execute_many(_ADD_ASSET, fetched)
        if publishes or not run.is_recrawl:
            publish_assets(db, run, published)


def publish_assets(db: Database, run: Run, assets: Sequence[tuple[int, int | None]]) -> None:
    """Make these the latest, each a key and a status. No failure or refusal displaces a file."""
    account = run.account or ""
    note_displaced_assets(db, account, run.id, [key for key, _ in assets])
    db.execute_many(
        _PUBLISH_ASSET,
        [
            (key, account, int(200 <= (status or 0) < 300 or status in GONE_STATUSES), run.id)
            for key, status in assets
        ],
    )


def _response(page: Page, responses: ResponseWriter) -> int | None:
    if page.keeps_body:
        return responses.add(page.answer, page.text, page.title)
    # Its status and MD5 are still needed, to judge a start page and to recognise a trap.
    return None if page.skip is Skip.ROBOTS else responses.add(page.answer, with_body=False)


def _visit(page: Page, response_id: int | None, responses: ResponseWriter) -> Parameters:
    answer, add = page.answer, responses.bodies.add
    return (
        *[page.skip and page.skip.value] * 2,
        int(answer.is_host_failure or page.is_worth_retrying),
        int(answer.is_good),
        int(page.incomplete),
        response_id,
        answer.load_time,
        answer.fetched_at,
        page.error,
        page.title,
        add(Body("\n".join(page.links).encode())) if page.links else None,
        add(page.documents),
        add(page.screenshot),
        add(page.pdf),
        add(page.rendered),
        *[add(page.elements.get(table)) for table in ELEMENT_TABLES],
    )


def has_assets(db: Database, run: Run) -> bool:
    return db.scalar("SELECT 1 FROM asset WHERE run_id = ? LIMIT 1", (run.id,)) is not None


def has_asset(db: Database, run: Run, key: int) -> bool:
    return db.scalar("SELECT 1 FROM asset WHERE run_id = ? AND key = ?", (run.id, key)) is not None
