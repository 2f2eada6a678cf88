"""A held round beside the records in force, and its release."""

from collections.abc import Iterator
from itertools import islice

from aiohttp import web

from marshal_crawl.changes.records import old_and_new
from marshal_crawl.errors import RunFailed
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.search.index import private_themes
from marshal_crawl.store.themes.holds import Hold, all_holds, records_in_force
from marshal_crawl.store.themes.staging import Stage, pages_of, read_staged
from marshal_crawl.store.themes.themes import last_crawl_mark, watched_fields
from marshal_crawl.themes.accept import accept
from marshal_crawl.web.context import context
from marshal_crawl.web.pages.home import see_other
from marshal_crawl.web.pages.render import Values, page
from marshal_crawl.web.pages.request import PageRequest, link

routes = web.RouteTableDef()
_PAGES = 25
_RECORDS = 5


def visible_holds(db: Database, asked: PageRequest, theme: str | None = None) -> list[Hold]:
    hidden = private_themes(db) if asked.public_only else []
    return [
        each for each in all_holds(db) if each.theme not in hidden and theme in (None, each.theme)
    ]


@routes.get("/held")
@page("held.html")
def held(db: Database, asked: PageRequest) -> Values:
    theme = asked.theme(db)
    seen = last_crawl_mark(db, theme)
    hold = next(iter(visible_holds(db, asked, theme)), None)
    pages = list(islice(_differing_pages(db, theme), _PAGES)) if hold else []
    return {"theme": theme, "hold": hold, "pages": pages, "seen": seen}


@routes.post("/accept")
async def accept_round(request: web.Request) -> web.Response:
    asked = PageRequest.of(request)
    theme, seen = asked.text("theme"), asked.text("seen") or None
    try:
        await context(request).in_thread(lambda db: accept(db, theme, seen))
    except RunFailed as error:
        raise web.HTTPConflict(text=str(error)) from None
    return see_other(link("theme-changes", theme=theme))


def _differing_pages(db: Database, theme: str) -> Iterator[Values]:
    """Those that do not fit, or whose records are not the ones in force."""
    watched = watched_fields(db, theme)
    for staged in (each for some in read_staged(db, theme, Stage.SET_ASIDE) for each in some):
        pages = [read for batch in pages_of(db, [staged]) for read in batch]
        absent = len(staged.absent)
        for read in pages:
            old = dict(records_in_force(db, theme, list(read.records)))
            records = [
                (new, fields)
                for key, new in read.records.items()
                if (fields := old_and_new(watched, old.get(key, new), new)) or key not in old
            ]
            if records or absent or not read.fits:
                more = max(len(records) - _RECORDS, 0)
                yield {"read": read, "records": records[:_RECORDS], "more": more, "absent": absent}
                absent = 0
