"""Render a view as an HTML response, with numbers, times and values as plain text."""

from collections.abc import Callable
from functools import cache
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from jinja2 import Environment, PackageLoader, StrictUndefined

from marshal_crawl.export.filter import shown_text, shown_time
from marshal_crawl.model.outcome import count_of
from marshal_crawl.model.times import local_iso, now_ms
from marshal_crawl.model.urls import WEB_SCHEMES
from marshal_crawl.store.db.database import Database
from marshal_crawl.web.context import context
from marshal_crawl.web.pages.diffs import diff_lines, edited_text
from marshal_crawl.web.pages.request import PageRequest, link

_SPANS = (("d", 86_400), ("h", 3600), ("min", 60))
_SIZES = (("MB", 1024**2), ("KB", 1024))
Values = dict[str, Any]
View = Callable[[Database, PageRequest], Values]


def is_web_url(value: object) -> bool:
    """Tell whether a value may become a link. A harvested `javascript:` URL must not."""
    return isinstance(value, str) and value.startswith(WEB_SCHEMES) and " " not in value


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "…"


def span(milliseconds: int) -> str:
    seconds = abs(milliseconds) // 1000
    fitting = (f"{round(seconds / size):,} {unit}" for unit, size in _SPANS if seconds >= 2 * size)
    return next(fitting, f"{seconds} s" if seconds else "under 1 s")


def from_now(moment: int) -> str:
    ahead = moment - now_ms()
    if abs(ahead) < 2000:
        return "just now"
    return f"in {span(ahead)}" if ahead > 0 else f"{span(ahead)} ago"


def size(count: int) -> str:
    fitting = (f"{count / each:,.1f} {unit}" for unit, each in _SIZES if count >= each)
    return next(fitting, count_of(count, "byte"))


FILTERS: dict[str, Callable[..., Any]] = {
    "as_text": shown_text,
    "clipped": clipped,
    "counted": count_of,
    "diff_lines": diff_lines,
    "edited_text": edited_text,
    "from_now": from_now,
    "iso": local_iso,
    "number": "{:,}".format,
    "size": size,
    "span": span,
    "wall_clock": shown_time,
}


def page(template: str) -> Callable[[View], Handler]:
    """Make a handler of a view. Both the view and its template run off the event loop."""

    def decorate(view: View) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            asked = PageRequest.of(request)
            return await context(request).in_thread(
                lambda db: render(template, asked, view(db, asked))
            )

        return handle

    return decorate


def render(template: str, asked: PageRequest, values: Values, status: int = 200) -> web.Response:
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
    templates.filters.update(FILTERS)
    templates.tests.update(web_url=is_web_url)
    return templates
