"""Answer with hits in the local index."""

from marshal_crawl.router.call import Call, Done
from marshal_crawl.router.protocol import Code
from marshal_crawl.router.request import refused_as
from marshal_crawl.search.searcher import PAGE_SIZE, SearchRequest
from marshal_crawl.search.service import SearchServices

KEYS = ("q", "theme", "page", "limit")


async def answer(call: Call) -> Done:
    request, resources = call.request, call.resources
    page, limit = request.whole("page"), request.whole("limit")
    with refused_as(Code.BAD_REQUEST):
        question = SearchRequest(
            request.required_text("q"),
            request.text("theme"),
            1 if page is None else page,
            PAGE_SIZE if limit is None else limit,
            with_private=not resources.public_only,
        )
    service = resources.runner.network.companion(SearchServices).of(resources.db)
    async with call.turn():
        results = await service.find(question, patience=None)
        await call.send(hit.as_row() for hit in results.hits)
    return {"total": results.total}
