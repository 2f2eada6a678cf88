"""Answer the search server's API."""

from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO

import orjson
from aiohttp import web

from marshal_crawl.errors import BadInput, NotStored
from marshal_crawl.model.limits import limits
from marshal_crawl.search.receive import IN_MEMORY_BYTES, TooLarge, receive
from marshal_crawl.search.searcher import PAGE_SIZE, SearchRequest
from marshal_crawl.store.search.index import log_of, request_indexing
from marshal_crawl.store.search.uploads import has_receipt
from marshal_crawl.web.context import caller, context, needs
from marshal_crawl.web.policy import Access

routes = web.RouteTableDef()
_THEME_CHARACTERS = 255


def question_of(request: web.Request) -> SearchRequest:
    """Read a search from `q`, `theme`, `page` and `limit`, within what the caller may see."""

    def whole(name: str, default: int) -> int:
        text = request.query.get(name, "").strip() or str(default)
        if not text.isdecimal() or len(text) > 18:
            raise BadInput(f"{name} must be a whole number, 1 or more.")
        return int(text)

    words, theme = request.query.get("q", ""), request.query.get("theme") or None
    page, limit = whole("page", 1), whole("limit", PAGE_SIZE)
    return SearchRequest(words, theme, page, limit, caller(request).is_administrator)


@routes.get("/search")
@needs(Access.SEARCH)
async def search(request: web.Request) -> web.Response:
    if request.query and "q" not in request.query:
        raise BadInput("Give the words to search for as q.")
    total, hits, is_complete = await context(request).search.find(question_of(request))
    return _json({"total": total, "hits": [hit.as_row() for hit in hits], "complete": is_complete})


@routes.post("/upload/{theme:[^/]+}")
async def upload(request: web.Request) -> web.Response:
    theme, after = _theme(request), request.query.get("after", "")
    is_private = request.query.get("private", "0").lower() not in ("0", "false")
    with SpooledTemporaryFile(IN_MEMORY_BYTES) as archive:
        try:
            await _read_body(request, archive)
            if after and not (after.isalnum() and has_receipt(context(request).db, after)):
                raise web.HTTPConflict(text="This store lacks that receipt. Send everything again.")
            store = partial(receive, theme=theme, archive=archive, after=after, private=is_private)
            return _json(await context(request).in_thread(store))
        except TooLarge as error:
            raise web.HTTPRequestEntityTooLarge(limits().upload_bytes, text=str(error)) from None


@routes.post("/index/{theme:[^/]+}")
async def index(request: web.Request) -> web.Response:
    theme = _theme(request)
    try:
        await context(request).in_thread(lambda db: request_indexing(db, log_of(db, theme)))
    except NotStored:
        return _json({"theme": theme, "known": False}, 202)
    context(request).search.start_indexing()
    return _json({"theme": theme, "known": True}, 202)


def _theme(request: web.Request) -> str:
    theme = request.match_info["theme"]
    if "/" in theme or not theme.isprintable() or len(theme) > _THEME_CHARACTERS:
        raise BadInput("A theme's name is that of its file, without .toml.")
    return theme


async def _read_body(request: web.Request, file: IO[bytes]) -> None:
    too_large = TooLarge("The zip has too many bytes")
    if (request.content_length or 0) > limits().upload_bytes:
        raise too_large
    async for chunk in request.content.iter_any():
        file.write(chunk)
        if file.tell() > limits().upload_bytes:
            raise too_large


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")
