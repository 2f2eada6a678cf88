"""Answer with what is new, changed or gone on a site, or among a theme's records."""

import re
from collections.abc import Iterator

from marshal_crawl.changes.pages import changes_of_site, describe
from marshal_crawl.changes.records import changes_of_theme
from marshal_crawl.model import times
from marshal_crawl.model.connection import split_connection
from marshal_crawl.model.site import typed_site
from marshal_crawl.model.tables import Row
from marshal_crawl.router.call import Call, Done
from marshal_crawl.router.paging import AT_LIMIT
from marshal_crawl.router.protocol import Code
from marshal_crawl.router.records import open_theme
from marshal_crawl.router.request import Request, bad_request, refused_as
from marshal_crawl.store.db.counters import cursor_at, place_of
from marshal_crawl.store.pages.changes import ChangeFilter, reported_cursor
from marshal_crawl.store.themes.records import last_cursor

KEYS = ("connection", "site", "theme", "since", "run", "limit", "after")


async def answer(call: Call) -> Done:
    request, db = call.request, call.resources.db
    after, limit, run = _after(request), request.whole("limit"), request.whole("run")
    since = request.text("since")
    start = None if since is None else times.read_as("since", times.moment, since)
    if request.has("theme"):
        if request.has("connection") or request.has("site"):
            raise bad_request("theme stands in place of connection: give one or the other.")
        theme = open_theme(call, request.required_text("theme")).table.name
        end, changes = last_cursor(db, theme), changes_of_theme(db, theme, after, start, run)
    else:
        site = _site(request)
        wanted = ChangeFilter(site, run, start, call.resources.public_only)
        end = reported_cursor(db, site)
        changes = (describe(db, change) for change in changes_of_site(db, wanted, after))
    done: Done = {"cursor": str(cursor_at(db, end if after is None else place_of(db, after)))}

    def rows() -> Iterator[Row]:
        for count, change in enumerate(changes):
            if count == limit:
                done.update(AT_LIMIT, cursor=str(change["cursor"] - 1))
                return
            done["cursor"] = str(change["cursor"])
            yield change

    async with call.turn():
        await call.send(rows())
    return done


def _site(request: Request) -> str:
    connection = request.text("site") or request.required_text("connection")
    with refused_as(Code.BAD_CONNECTION):
        return typed_site(split_connection(connection)[0][1])


def _after(request: Request) -> int | None:
    """Read `after`. A row's cursor is a number, and that of a `done` reply a string."""
    if not request.has("after"):
        return None
    if not (match := re.fullmatch(rb'"?(\d{1,15})"?', request.identifier("after"))):
        raise bad_request("after must be the cursor of an earlier change or done reply.")
    return int(match[1])
