"""The crontab's threads, their rounds, and "run now"."""

from aiohttp import web

from marshal_crawl.errors import NotStored
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.overview import holds_private
from marshal_crawl.store.schedule.rounds import recent_rounds, steps_of
from marshal_crawl.store.threads import all_threads, has_scheduler, present_round, request_round
from marshal_crawl.web.context import context
from marshal_crawl.web.pages.held import visible_holds
from marshal_crawl.web.pages.home import see_other
from marshal_crawl.web.pages.render import Values, page
from marshal_crawl.web.pages.request import PageRequest, link

routes = web.RouteTableDef()
_ROUNDS = 30


@routes.get("/threads")
@page("threads.html")
def threads(db: Database, asked: PageRequest) -> Values:
    found = [(each, present_round(db, each.name)) for each in all_threads(db)]
    return _common(db, asked) | {"threads": found, "holds": visible_holds(db, asked)}


@routes.get("/thread")
@page("thread.html")
def thread(db: Database, asked: PageRequest) -> Values:
    name = asked.text("name")
    found = next((each for each in all_threads(db) if each.name == name), None)
    if found is None:
        raise NotStored(f"There is no thread {name[:100]!r}.")
    last = present_round(db, name)
    rounds = [
        (last if last and last.id == each.id else each, steps_of(db, each.id))
        for each in recent_rounds(db, name, _ROUNDS)
    ]
    return _common(db, asked) | {"thread": found, "rounds": rounds}


@routes.post("/run-now")
async def run_now(request: web.Request) -> web.Response:
    name = PageRequest.of(request).text("name")
    await context(request).in_thread(lambda db: request_round(db, name))
    return see_other(link("thread", name=name))


def _common(db: Database, asked: PageRequest) -> Values:
    # A message may quote a page, and does not record whether credentials fetched it.
    is_discreet = asked.public_only and holds_private(db)
    return {"is_served": has_scheduler(db), "is_discreet": is_discreet}
