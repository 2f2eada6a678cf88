"""A theme's stored records."""

from marshal_crawl.errors import NotStored
from marshal_crawl.router.call import Call, Done
from marshal_crawl.router.paging import Paging
from marshal_crawl.router.protocol import Code
from marshal_crawl.router.query import matching, read_conditions
from marshal_crawl.router.request import bad_request, refused_as
from marshal_crawl.store.themes.records import read_records
from marshal_crawl.store.themes.themes import StoredTheme, stored_theme


async def answer_records(call: Call) -> Done:
    request, db = call.request, call.resources.db
    if request.has("table") or request.has("connection"):
        raise bad_request("theme stands in place of table and connection: give one or the other.")
    if (request.text("source") or "store").lower() != "store":
        raise bad_request("A theme's records come from the store. Leave out source.")
    name = request.required_text("theme")
    theme = open_theme(call, name)
    with refused_as(Code.UNKNOWN_COLUMN):
        columns = theme.table.select(request.names("columns"))
    conditions = read_conditions(theme.table, request.mapping("where"))
    if listed := [column.name for column in conditions if column.many]:
        raise bad_request(f"where cannot compare {listed[0]}, which is a list.")
    paging = Paging(db, request.text("after"), request.whole("limit"))
    records = read_records(db, name, paging.after)
    await call.send(paging.take((at, matching([row], conditions, columns)) for at, row in records))
    return paging.done()


def open_theme(call: Call, name: str) -> StoredTheme:
    theme = stored_theme(call.resources.db, name)
    if theme.is_private and call.resources.public_only:
        raise NotStored(f"{name} was fetched with credentials, so the router needs MARSHAL_TOKEN.")
    return theme
