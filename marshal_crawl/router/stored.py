"""Answers from the store, with no fetch."""

from marshal_crawl.model.site import site_name
from marshal_crawl.router.call import Call, Done
from marshal_crawl.router.paging import Paging
from marshal_crawl.router.query import Query
from marshal_crawl.store.rows import read_pages
from marshal_crawl.store.selection import Selection, require_stored


async def answer_stored(call: Call, query: Query) -> Done:
    job, db = query.job, call.resources.db
    paging = Paging(call.request.text("after"), query.limit)
    selection = Selection(
        job.table,
        job.columns,
        site=site_name(job.first_url),
        url=job.page,
        public_only=call.resources.public_only,
    )
    require_stored(db, selection)
    pages = read_pages(db, selection, paging.after)
    if query.conditions:
        await call.send(paging.take((cursor, query.filter(rows)) for cursor, rows in pages))
    else:
        await call.send(paging.take(pages))
    return paging.done()
