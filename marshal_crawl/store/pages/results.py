"""Store a batch of fetched pages and assets."""

from collections.abc import Iterable, Sequence
from operator import itemgetter

from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import GONE_STATUSES
from marshal_crawl.model.page import Asset, Page, Skip
from marshal_crawl.model.urls import WEB_SCHEMES, key_of
from marshal_crawl.store.bodies import BodyWriter
from marshal_crawl.store.db.counters import next_serial
from marshal_crawl.store.db.database import Database, Parameters
from marshal_crawl.store.packing import note_displaced_assets
from marshal_crawl.store.pages.responses import ResponseWriter, redirects_json
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import FETCHED, WAITING
from marshal_crawl.store.references import VISIT_BODIES
from marshal_crawl.store.urls import URL_ID, UrlId, find_urls

_FINISH_VISIT = f"""
    UPDATE visit SET
        state = {FETCHED}, skip = ?, page_skip = ?, failed = ?, good = ?, incomplete = ?,
        response_id = ?, load_time = ?, fetched_at = ?, error = ?, title = ?, canonical = ?,
        text_hash = ?, redirects = ?, serial = ?,
        {", ".join(f"{column} = ?" for column in VISIT_BODIES)}
    WHERE run_id = ? AND url_id = ? AND state = {WAITING}"""
_BASELINE_BODIES = """
    SELECT r.body, r.text, v.links, v.rendered
    FROM baseline b JOIN visit v ON v.id = b.visit_id JOIN response r ON r.id = v.response_id
    WHERE b.variant = ? AND b.url_id IN ({})"""
_ADD_ASSET = """
    INSERT INTO asset (run_id, key, url, response_id, load_time, fetched_at, error, redirects)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run_id, key) DO NOTHING"""
_PUBLISH_ASSET = """
    INSERT INTO latest_asset (key, account, good, run_id) VALUES (?, ?, ?, ?)
    ON CONFLICT (key, account) DO UPDATE SET good = excluded.good, run_id = excluded.run_id
    WHERE excluded.good >= latest_asset.good"""


def hash_ahead(pages: Sequence[Page], assets: Sequence[Asset]) -> None:
    """Do much of the work of `store_results` before other writers have to wait for it."""
    answers = [each.answer.body for each in _both(pages, assets)]
    for body in filter(None, answers):
        body.hash("md5")
    others = (b for p in pages for b in (p.text, p.screenshot, p.pdf, *p.elements.values()))
    for body in filter(None, (*answers, *others)):
        if body.stored_id is None:
            body.hash("sha256")


def _both(pages: Sequence[Page], assets: Sequence[Asset]) -> list[Page | Asset]:
    return [*pages, *assets]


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
        answers = [each.answer for each in _both(pages, assets)]
        has_credentials = run.account is not None
        responses = ResponseWriter(db, answers, has_credentials)
        url_ids = find_urls(db, [page.queued.url for page in pages])
        by_column = [_bodies_of(page) for page in pages]
        _look_for_equal_bodies(db, responses.bodies, run, pages, url_ids, by_column)
        responses.bodies.look_up((asset.answer.body for asset in assets), share=True)
        fetched: list[Parameters] = []
        published: list[tuple[int, int | None]] = []

        def add_asset(asset: Asset, response_id: int) -> None:
            key, answer = key_of(asset.url), asset.answer
            url = asset.url if asset.url.startswith(WEB_SCHEMES) else None
            times = (answer.load_time, answer.fetched_at)
            hops = None if asset.url == answer.url else redirects_json(answer, has_credentials)
            fetched.append((run.id, key, url, response_id, *times, answer.error, hops))
            published.append((key, answer.status if answer.body else None))

        for asset in assets:
            add_asset(asset, response_id := responses.add(asset.answer, share=True))
            if asset.answer.url != asset.url and asset.answer.problem is None:
                add_asset(Asset(asset.answer.url, asset.answer), response_id)
        # All sources before all lists: a small body between large ones would keep a half-empty
        # block in use once they are packed.
        response_ids = [_response(page, responses) for page in pages]
        serial = next_serial(db)
        visits, add = [], responses.bodies.add
        for page, page_response, bodies in zip(pages, response_ids, by_column, strict=True):
            # A run of documents has no latest state in which to find its earlier ones.
            ids = [
                add(bodies[c], share=c == "documents") if c in bodies else None
                for c in VISIT_BODIES
            ]
            place = (run.id, url_ids.get(page.queued.url))
            hops = redirects_json(page.answer, has_credentials)
            visits.append((*_visit(page, page_response), hops, serial, *ids, *place))
            if page_response and page.keeps_body and _is_redirected(page):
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
    db.execute_last(
        _PUBLISH_ASSET,
        [
            (key, account, int(200 <= (status or 0) < 300 or status in GONE_STATUSES), run.id)
            for key, status in sorted(assets, key=itemgetter(0))
        ],
    )


def _is_redirected(page: Page) -> bool:
    return page.answer.url != page.queued.url and not page.answer.problem


def _bodies_of(page: Page) -> dict[str, Body]:
    """Return what the page has of the VISIT_BODIES."""
    bodies = {
        "links": _links_body(page),
        "documents": page.documents,
        "rendered": page.rendered,
        "requests": page.requests,
        "edits": page.edits,
        "signs": page.signs,
        "screenshot": page.screenshot,
        "pdf": page.pdf,
        **{table.view: body for table, body in page.elements.items()},
    }
    return {column: body for column, body in bodies.items() if body}


def _links_body(page: Page) -> Body | None:
    if (outline := page.answer.outline) and outline.links == page.links:
        return outline.stored_links
    return Body("\n".join(page.links).encode()) if page.links else None


def _look_for_equal_bodies(
    db: Database,
    writer: BodyWriter,
    run: Run,
    pages: Sequence[Page],
    url_ids: dict[str, UrlId],
    by_column: Sequence[dict[str, Body]],
) -> None:
    columns = {column for bodies in by_column for column in bodies}
    sources = [body for p in pages if p.keeps_body for body in (p.answer.body, p.text) if body]
    wanted = [*sources, *(body for bodies in by_column for body in bodies.values())]
    if all(body.stored_id is not None for body in wanted):
        return
    ids = list(url_ids.values())
    earlier = earlier_bodies(db, ids, columns)
    for row in db.query_among(_BASELINE_BODIES, (run.variant,), ids):
        earlier.update(filter(None, row))
    writer.expect(earlier - {body.stored_id for body in sources})
    writer.look_up(wanted)
    writer.look_up((page.documents for page in pages), share=True)


def earlier_bodies(db: Database, url_ids: Sequence[UrlId], columns: Iterable[str]) -> set[int]:
    """Return the bodies that the latest state has for these URLs: sources, and these columns."""
    shown = "".join(
        f", (SELECT {column} FROM visit WHERE id = l.{VISIT_BODIES[column]})"
        for column in sorted(columns)
    )
    sql = f"""SELECT r.body, r.text {shown}
        FROM latest l JOIN response r ON r.id = l.response_id WHERE l.url_id IN ({{}})"""
    return {body for row in db.query_among(sql, (), url_ids) for body in row if body}


def _response(page: Page, responses: ResponseWriter) -> int | None:
    if page.keeps_body:
        # Many URLs may be sent to one page.
        return responses.add(page.answer, page.text, page.title, share=_is_redirected(page))
    # Its status and MD5 are still needed, to judge a start page and to recognise a trap.
    return None if page.skip is Skip.ROBOTS else responses.add(page.answer, with_body=False)


def _visit(page: Page, response_id: int | None) -> Parameters:
    answer = page.answer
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
        page.canonical,
        page.text_hash,
    )


def has_assets(db: Database, run: Run) -> bool:
    return db.scalar("SELECT 1 FROM asset WHERE run_id = ? LIMIT 1", (run.id,)) is not None


def has_asset(db: Database, run: Run, key: int) -> bool:
    return db.scalar("SELECT 1 FROM asset WHERE run_id = ? AND key = ?", (run.id, key)) is not None


def has_failed(db: Database, run: Run, url: str) -> bool:
    """Tell whether a URL failed the last time that a harvest like this one stored its answer."""
    sql = f"""
        SELECT n.id, v.failed FROM run n JOIN visit v ON v.run_id = n.id AND v.url_id = {URL_ID}
        WHERE n.variant = ? AND v.fetched_at IS NOT NULL
        UNION ALL
        SELECT n.id, CASE WHEN a.error IS NULL THEN 0 ELSE 1 END
        FROM run n JOIN asset a ON a.run_id = n.id AND a.key = ? WHERE n.variant = ?
        ORDER BY 1 DESC LIMIT 1"""
    return any(failed for _, failed in db.query(sql, (url, run.variant, key_of(url), run.variant)))
