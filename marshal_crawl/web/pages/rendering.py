"""From a view to an HTML response."""

from collections.abc import Callable
from functools import cache
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from jinja2 import Environment, PackageLoader, StrictUndefined

from marshal_crawl.store.database import Database
from marshal_crawl.web.context import context
from marshal_crawl.web.pages import wording
from marshal_crawl.web.pages.asking import Asked, link

Values = dict[str, Any]
View = Callable[[Database, Asked], Values]


def page(template: str) -> Callable[[View], Handler]:
    """Makes a handler of a view. Both the view and its template run off the event loop."""

    def decorate(view: View) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            asked = Asked.of(request)
            return await context(request).in_thread(
                lambda db: render(template, asked, view(db, asked))
            )

        return handle

    return decorate


def render(template: str, asked: Asked, values: Values, status: int = 200) -> web.Response:
    text = _templates().get_template(template).render(values, asked=asked)
    body = text.encode(errors="replace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("marshal_crawl.web.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(link=link, root="")
    templates.filters.update(wording.FILTERS)
    templates.tests.update(web_url=wording.is_web_url)
    return templates
