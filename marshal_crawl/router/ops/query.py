"""Answer a query with a table's rows, fetched now or from the store, or with a theme's records."""

from collections.abc import Iterable
from dataclasses import replace

from marshal_crawl.export.listing import table_listing
from marshal_crawl.harvest.harvest import Harvest
from marshal_crawl.harvest.single_pages import OpenRun
from marshal_crawl.model.job import Job
from marshal_crawl.model.names import unknown
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.site import site_name
from marshal_crawl.model.tables import PAGE, Row
from marshal_crawl.router.call import Call, Done
from marshal_crawl.router.paging import AT_LIMIT, Paging
from marshal_crawl.router.query import Query, read_query
from marshal_crawl.router.records import answer_records
from marshal_crawl.router.request import bad_request
from marshal_crawl.store.pages.rows import read_rows
from marshal_crawl.store.pages.runs import get_run
from marshal_crawl.store.pages.selection import Selection

KEYS = ("table", "theme", "connection", "columns", "where", "source", "limit", "after")


async def answer_stored(call: Call, query: Query) -> Done:
    job, db = query.job, call.resources.db
    paging = Paging(db, call.request.text("after"), query.limit)
    selection = Selection(
        job.table,
        job.columns,
        site=site_name(job.first_url),
        url=job.page,
        public_only=call.resources.public_only,
    )
    listing = table_listing(db, selection)
    listing.require_stored()
    await call.send(paging.take(listing.groups(query.columns, query.where, paging.after)))
    return paging.done()


async def answer_live(call: Call, query: Query) -> Done:
    if call.request.has("after"):
        raise bad_request('after goes with "source": "store", since a live query starts anew.')
    if query.limit == 0:
        return AT_LIMIT
    job = query.job
    paging = Paging(call.resources.db, None, query.limit)
    outcome = await call.resources.recent.describe(job)
    if outcome is None:
        outcome = await _harvest(call, query, paging)
        is_cut = paging.is_full
    else:
        selection = Selection(job.table, job.columns, outcome.run_id, url=job.first_url)
        await _send(call, query, paging, read_rows(call.resources.db, selection))
        is_cut = paging.has_more
    outcome.raise_if_failed()
    return {
        "complete": outcome.state is State.DONE,
        "skipped": dict(outcome.skipped),
        **({"message": outcome.message} if outcome.message else {}),
        **(AT_LIMIT if is_cut else {}),
    }


async def _send(call: Call, query: Query, paging: Paging, rows: Iterable[Row]) -> None:
    if query.limit is None:
        await call.send(query.filter(rows))
    else:
        await call.send(paging.take([(0, query.filter(rows))]))


async def _harvest(call: Call, query: Query, paging: Paging) -> Outcome:
    resources, job = call.resources, _within_limit(query)
    db, recent = resources.db, resources.recent
    harvest = Harvest(
        job, db, resources.runner.network, is_query=True, remote_reach=resources.reach
    )
    harvest.rendered = recent.rendered
    open_run: OpenRun | None = None

    async def sink(rows: Iterable[Row]) -> None:
        nonlocal open_run
        # Later queries take bodies from the run, which a selective one may not have kept.
        if open_run is None and not job.is_selective:
            assert harvest.outcome.run_id is not None
            open_run = OpenRun(db, get_run(db, harvest.outcome.run_id), harvest.session, job)
            recent.add(job, open_run)
        if not paging.is_full:
            await _send(call, query, paging, rows)
        # The start page's row comes before the verdict on it.
        if paging.is_full and not harvest.walk.breadth_first.is_finished:
            harvest.stop(State.STOPPED, "The query's limit was reached.")

    try:
        return await resources.runner.harvest(harvest, sink)
    finally:
        if open_run:
            recent.close_later(open_run)


def _within_limit(query: Query) -> Job:
    """Apply the limit to the job.

    Where each page is a row, none beyond the limit need be fetched.
    """
    job, limit = query.job, query.limit
    if limit is None or job.table is not PAGE or query.where:
        return job
    most = min(limit, job.options.max_pages or limit)
    return replace(job, options=replace(job.options, max_pages=most))


_SOURCES = {"live": answer_live, "store": answer_stored}


async def answer(call: Call) -> Done:
    if call.request.has("theme"):
        async with call.turn():
            return await answer_records(call)
    query = read_query(call.request)
    source = (call.request.text("source") or "live").lower()
    if source not in _SOURCES:
        raise unknown("source", source, _SOURCES)
    async with call.turn():
        return await _SOURCES[source](call, query)
