"""The search server's API."""

import orjson
from aiohttp import web

from marshal_crawl.errors import BadInput
from marshal_crawl.search.finding import PAGE_SIZE, Question
from marshal_crawl.store.index_queue import log_of, request_indexing
from marshal_crawl.web.context import caller, context, needs
from marshal_crawl.web.policy import Access

routes = web.RouteTableDef()


def question_of(request: web.Request) -> Question:
    """From `q`, `theme`, `page` and `limit`, and with no more than the caller may see."""

    def whole(name: str, default: int) -> int:
        text = request.query.get(name, "").strip() or str(default)
        if not text.isdecimal() or len(text) > 18:
            raise BadInput(f"{name} must be a whole number, 1 or more.")
        return int(text)

    words, theme = request.query.get("q", ""), request.query.get("theme") or None
    page, limit = whole("page", 1), whole("limit", PAGE_SIZE)
    return Question(words, theme, page, limit, caller(request).is_administrator)


@routes.get("/search")
@needs(Access.SEARCH)
async def search(request: web.Request) -> web.Response:
    total, hits, is_complete = await context(request).search.find(question_of(request))
    return _json({"total": total, "hits": [hit.as_row() for hit in hits], "complete": is_complete})


@routes.post("/index/{theme}")
async def index(request: web.Request) -> web.Response:
    theme = request.match_info["theme"]
    await context(request).in_thread(lambda db: request_indexing(db, log_of(db, theme)))
    context(request).search.start_indexing()
    return _json({"queued": theme}, 202)


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")
