"""Answers that are fetched now."""

from collections.abc import Iterable
from dataclasses import replace

from marshal_crawl.harvest.harvest import Harvest
from marshal_crawl.harvest.open_run import OpenRun
from marshal_crawl.model.job import Job
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.tables import PAGE, Row
from marshal_crawl.router.call import Call, Done
from marshal_crawl.router.paging import AT_LIMIT, Paging
from marshal_crawl.router.query import Query
from marshal_crawl.router.request import bad_request
from marshal_crawl.store.rows import read_rows
from marshal_crawl.store.runs import get_run
from marshal_crawl.store.selection import Selection


async def answer_live(call: Call, query: Query) -> Done:
    if call.request.has("after"):
        raise bad_request('after goes with "source": "store", since a live query starts anew.')
    if query.limit == 0:
        return AT_LIMIT
    job = query.job
    paging = Paging(None, query.limit)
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
        if paging.is_full and not harvest.walk.labeller.is_finished:
            harvest.stop(State.STOPPED, "The query's limit was reached.")

    try:
        return await resources.runner.harvest(harvest, sink)
    finally:
        if open_run:
            recent.close_later(open_run)


def _within_limit(query: Query) -> Job:
    """Where each page is a row, none beyond the limit need be fetched."""
    job, limit = query.job, query.limit
    if limit is None or job.table is not PAGE or query.conditions:
        return job
    most = min(limit, job.options.max_pages or limit)
    return replace(job, options=replace(job.options, max_pages=most))
