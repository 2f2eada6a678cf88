"""Browsing: what the store holds, a table, one row, and a row's file."""

from dataclasses import replace

from aiohttp import web

from marshal_crawl.errors import NotStored
from marshal_crawl.model.filenames import safe_name, split_extension
from marshal_crawl.model.signatures import extension_of
from marshal_crawl.model.tables import PAGE, TABLES, Source
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.overview import site_summaries, theme_summaries
from marshal_crawl.store.themes.clues import clue_counts, clue_errors
from marshal_crawl.web.context import context
from marshal_crawl.web.pages.downloads import disposition, formats_for
from marshal_crawl.web.pages.held import visible_holds
from marshal_crawl.web.pages.listings import MATCHES, Filter, listing_for, stored
from marshal_crawl.web.pages.render import Values, page
from marshal_crawl.web.pages.request import PageRequest
from marshal_crawl.web.pages.windows import CELL_CHARACTERS, Place, light, row_at, window

routes = web.RouteTableDef()
_CLUE_ERRORS = 10
_ROW_CHARACTERS = 20_000
_PICTURES = {".png": "image/png", ".jpg": "image/jpeg", ".gif": "image/gif", ".bmp": "image/bmp"}
_INERT = {"Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'none'"}


@routes.get("/data")
@page("data.html")
def data(db: Database, asked: PageRequest) -> Values:
    return {
        "sites": site_summaries(db, public_only=asked.public_only),
        "themes": theme_summaries(db, public_only=asked.public_only),
        "holds": visible_holds(db, asked),
        "clues": clue_counts(db),
    }


@routes.get("/table")
@page("table.html")
def table(db: Database, asked: PageRequest) -> Values:
    listing = listing_for(db, asked)
    columns, wanted = listing.shown(asked), Filter.of(listing, asked)
    theme = asked.text("theme")
    return {
        "listing": listing,
        "columns": columns,
        "characters": CELL_CHARACTERS,
        "is_filtered": bool(wanted.columns),
        "window": window(listing, columns, wanted, _place(asked)),
        "matches": MATCHES,
        "formats": formats_for(listing, wanted),
        "siblings": TABLES if listing.table in TABLES else (),
        "holds": visible_holds(db, asked, theme) if theme else [],
        "clue_errors": clue_errors(db, theme, _CLUE_ERRORS) if theme else [],
    }


@routes.get("/row")
@page("row.html")
def row(db: Database, asked: PageRequest) -> Values:
    """Without `at`, the first row: with `url`, that is the page."""
    listing = listing_for(db, asked)
    columns, place = listing.table.columns, _place(asked)
    if not asked.text("at"):
        first = next(listing.read(columns[:1], -1), None)
        place = Place(first[0] if first else 0, 0)
    found = row_at(listing, columns, place)
    is_page = listing.table is PAGE
    return {
        "listing": listing,
        "place": place,
        "row": {each.name: light(found.get(each.name), _ROW_CHARACTERS) for each in columns},
        "characters": _ROW_CHARACTERS,
        "is_page": is_page,
        "has_picture": is_page and _extension(found["Image"]) in _PICTURES,
        "children": TABLES[1:] if is_page else (),
    }


@routes.get("/file")
async def file(request: web.Request) -> web.Response:
    """Only our own screenshots are shown. What a site sent is saved, and has no type."""
    asked = PageRequest.of(request)
    name, body, is_capture = await context(request).in_thread(lambda db: _file(db, asked))
    if is_capture and (picture := _PICTURES.get(_extension(body))):
        return web.Response(body=body, content_type=picture, headers=disposition(name, "inline"))
    headers = _INERT | disposition(name)
    return web.Response(body=body, content_type="application/octet-stream", headers=headers)


def _file(db: Database, asked: PageRequest) -> tuple[str, bytes, bool]:
    listing = listing_for(db, asked)
    column = listing.table.column(asked.text("file"))
    if listing.selection is not None and listing.table is PAGE:
        listing = stored(db, replace(listing.selection, raw_content=True), listing.run)
    names = [each for each in listing.table.columns if each.name in ("SuggestedName", "Name")]
    found = row_at(listing, (column, *names), _place(asked))
    value = found.get(column.name)
    values = value if isinstance(value, list) else [value]
    body = values[index] if (index := asked.number("item")) < len(values) else None
    if not isinstance(body, bytes):
        raise NotStored(f"This row has no file in {column.name}.")
    given = found[names[0].name] if names and listing.selection else None
    stem, extension = split_extension(given or column.name)
    is_capture = column.source is Source.CAPTURE
    return safe_name(stem, _extension(body) if is_capture else extension), body, is_capture


def _extension(capture: bytes | None) -> str:
    return extension_of(capture or b"")


def _place(asked: PageRequest) -> Place:
    return Place(asked.number("at"), asked.number("row"))
