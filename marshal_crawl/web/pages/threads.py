"""Show the crontab's threads and their rounds, and ask for a round now."""

from aiohttp import web

from marshal_crawl.errors import NotStored
from marshal_crawl.model.outcome import State
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.overview import holds_private
from marshal_crawl.store.schedule.rounds import StoredRound, recent_rounds, steps_of
from marshal_crawl.store.threads import (
    StoredThread,
    all_threads,
    has_scheduler,
    present_round,
    request_round,
)
from marshal_crawl.web.context import context
from marshal_crawl.web.pages.held import visible_holds
from marshal_crawl.web.pages.home import see_other
from marshal_crawl.web.pages.render import Values, page
from marshal_crawl.web.pages.request import PageRequest, link

routes = web.RouteTableDef()
_ROUNDS = 30
# A scheduler looks for requests twice a second.
_OVERDUE_MS = 10_000


@routes.get("/threads")
@page("threads.html")
def threads(db: Database, asked: PageRequest) -> Values:
    found = [(each, present_round(db, each.name)) for each in all_threads(db)]
    return _common(db, asked, found) | {"threads": found, "holds": visible_holds(db, asked)}


@routes.get("/thread")
@page("thread.html")
def thread(db: Database, asked: PageRequest) -> Values:
    name = asked.text("name")
    found = _thread_named(db, name)
    last = present_round(db, name)
    rounds = [
        (last if last and last.id == each.id else each, steps_of(db, each.id))
        for each in recent_rounds(db, name, _ROUNDS)
    ]
    values = _common(db, asked, [(found, last)])
    # A request waits for the end of the round under way.
    since = max(asked.number("asked"), (last and last.ended_at) or 0)
    is_waiting = found.requested and values["is_served"] and not _is_running(last)
    return values | {
        "thread": found,
        "rounds": rounds,
        "held": {each.name for each in visible_holds(db, asked) if each.is_theme},
        "is_overdue": is_waiting and asked.text("asked") and now_ms() - since > _OVERDUE_MS,
    }


@routes.post("/run-now")
async def run_now(request: web.Request) -> web.Response:
    name = PageRequest.of(request).text("name")
    if _thread_named(context(request).db, name).timing == "removed":
        raise web.HTTPConflict(text="No round can start: the thread is no longer in the crontab.")
    await context(request).in_thread(lambda db: request_round(db, name))
    return see_other(link("thread", name=name, asked=now_ms()))


def _thread_named(db: Database, name: str) -> StoredThread:
    found = next((each for each in all_threads(db) if each.name == name), None)
    if found is None:
        raise NotStored(f"There is no thread {name[:100]!r}.")
    return found


def _is_running(last: StoredRound | None) -> bool:
    return last is not None and last.state is State.RUNNING


def _common(
    db: Database, asked: PageRequest, shown: list[tuple[StoredThread, StoredRound | None]]
) -> Values:
    is_busy = any(each.requested or _is_running(last) for each, last in shown)
    # A message may quote a page, and does not record whether credentials fetched it.
    is_discreet = asked.public_only and holds_private(db)
    return {
        "is_served": has_scheduler(db),
        "is_discreet": is_discreet,
        "is_live": is_busy and not asked.text("still"),
    }
