"""Answer a query for a theme's stored records."""

from marshal_crawl.errors import NotStored
from marshal_crawl.export.filter import equal_to
from marshal_crawl.export.listing import theme_listing
from marshal_crawl.router.call import Call, Done
from marshal_crawl.router.paging import Paging
from marshal_crawl.router.protocol import Code
from marshal_crawl.router.query import read_conditions
from marshal_crawl.router.request import bad_request, refused_as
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
    where = equal_to(read_conditions(theme.table, request.mapping("where")))
    paging = Paging(db, request.text("after"), request.whole("limit"))
    await call.send(paging.take(theme_listing(db, name).groups(columns, where, paging.after)))
    return paging.done()


def open_theme(call: Call, name: str) -> StoredTheme:
    theme = stored_theme(call.resources.db, name)
    if theme.is_private and call.resources.public_only:
        raise NotStored(f"{name} was fetched with credentials, so the router needs MARSHAL_TOKEN.")
    return theme
