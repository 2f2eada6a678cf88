"""Serve the search page, and what all pages need: the style sheet and a way to sign in."""

import re
from importlib.resources import files

from aiohttp import web

from marshal_crawl.store.overview import is_empty
from marshal_crawl.store.search.index import indexed_themes
from marshal_crawl.web.api import question_of
from marshal_crawl.web.context import caller, context, needs
from marshal_crawl.web.pages.render import render
from marshal_crawl.web.pages.request import PageRequest
from marshal_crawl.web.policy import Access

routes = web.RouteTableDef()
_OWN_ADDRESS = re.compile(r"[a-z-]*(\?[!-~]*)?")
_STYLE = files("marshal_crawl.web.pages").joinpath("style.css").read_bytes()


@routes.get("/")
@needs(Access.SEARCH)
async def search(request: web.Request) -> web.Response:
    question, here = question_of(request), context(request)
    values = {
        "question": question,
        "results": await here.search.find(question) if question.words.strip() else None,
        "is_empty": caller(request).may_read and is_empty(here.db),
        "themes": indexed_themes(here.db, with_private=question.with_private),
    }
    return render("search.html", PageRequest.of(request), values)


@routes.get("/style.css")
@needs(Access.ANYONE)
async def style(_request: web.Request) -> web.Response:
    headers = {"Cache-Control": "max-age=600"}
    return web.Response(body=_STYLE, content_type="text/css", charset="utf-8", headers=headers)


@routes.get("/sign-in")
@needs(Access.ADMINISTRATOR)
async def sign_in(request: web.Request) -> web.Response:
    """Lead back. A browser that was asked for the password here sends it to every page."""
    back = request.query.get("back", "")
    return see_other(f"./{back}" if _OWN_ADDRESS.fullmatch(back) else "./")


def see_other(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})
