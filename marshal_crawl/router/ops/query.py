"""A table's rows, or a theme's records."""

from marshal_crawl.model.names import unknown
from marshal_crawl.router.call import Call, Done
from marshal_crawl.router.live import answer_live
from marshal_crawl.router.query import read_query
from marshal_crawl.router.records import answer_records
from marshal_crawl.router.stored import answer_stored

KEYS = ("table", "theme", "connection", "columns", "where", "source", "limit", "after")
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
