"""Show what the store holds, a table, one row, and a row's file."""

from dataclasses import replace

from aiohttp import web

from marshal_crawl.changes.compare import ReadableVersion
from marshal_crawl.errors import NotStored
from marshal_crawl.export.filter import MATCHES
from marshal_crawl.export.listing import Listing, table_listing
from marshal_crawl.model.filenames import safe_name, split_extension
from marshal_crawl.model.signatures import extension_of
from marshal_crawl.model.tables import TABLES, Source, Type
from marshal_crawl.search.searcher import Search, SearchRequest
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.overview import site_summaries, theme_summaries
from marshal_crawl.store.pages.baselines import versions
from marshal_crawl.store.pages.rows import fetched_at, visit_at
from marshal_crawl.store.pages.runs import Run, get_run
from marshal_crawl.store.pages.selection import Selection
from marshal_crawl.store.themes.clues import clue_counts, clue_errors
from marshal_crawl.store.themes.records import file_body
from marshal_crawl.web.context import context
from marshal_crawl.web.pages.downloads import disposition, formats_for
from marshal_crawl.web.pages.held import visible_holds
from marshal_crawl.web.pages.listings import (
    SCOPE,
    columns_for,
    filter_for,
    is_of_pages,
    listing_for,
)
from marshal_crawl.web.pages.render import Values, page
from marshal_crawl.web.pages.request import PageRequest
from marshal_crawl.web.pages.windows import CELL_CHARACTERS, FIRST, Place, Rows, light

routes = web.RouteTableDef()
_CLUE_ERRORS = 10
_ROW_CHARACTERS = 20_000
_TEXT_CHARACTERS = 2_000_000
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
    """Show the rows from a place on or, with `back`, those before it. `n` rows precede it."""
    listing = listing_for(db, asked)
    rows = Rows(listing, columns_for(listing, asked), filter_for(listing, asked))
    place, before = _place(asked) or FIRST, asked.number("n")
    if asked.text("back"):
        window = rows.ending_before(place)
        before = max(before - len(window.rows), 0) if window.previous else 0
    else:
        window = rows.starting_at(place)
    has_position = window.previous is None or bool(asked.text("n"))
    theme, chosen = asked.text("theme"), listing.selection
    return {
        "listing": listing,
        "run": _run(db, listing),
        "columns": rows.columns,
        "characters": CELL_CHARACTERS,
        "is_filtered": bool(rows.wanted),
        "window": window,
        "before": before if has_position else None,
        "count": (
            rows.count(window.next, before + len(window.rows))
            if has_position
            else rows.count(FIRST, 0)
        ),
        "is_stored": bool(window.rows) or _is_stored(listing),
        "fetched_at": chosen and chosen.url and chosen.table in TABLES and fetched_at(db, chosen),
        "scope": SCOPE,
        "matches": MATCHES,
        "formats": formats_for(listing, rows.wanted),
        "siblings": TABLES if chosen and chosen.table in TABLES else (),
        "holds": visible_holds(db, asked, theme) if theme else [],
        "clue_errors": clue_errors(db, theme, _CLUE_ERRORS) if theme else [],
    }


@routes.get("/row")
@page("row.html")
def row(db: Database, asked: PageRequest) -> Values:
    """Show the row at a place, or else the first: with `url`, that is the page."""
    listing = listing_for(db, asked)
    place, found = Rows(listing, listing.table.columns).at(_place(asked))
    values = {
        "listing": listing,
        "run": _run(db, listing),
        "place": place,
        "row": {name: light(value, _ROW_CHARACTERS) for name, value in found.items()},
        "characters": _ROW_CHARACTERS,
        "is_page": is_of_pages(listing),
    }
    if listing.selection is None or not is_of_pages(listing):
        return values
    account = found["Account"]
    own = replace(listing.selection, url=found["Url"], account=account, public_only=not account)
    search = Search(db, SearchRequest(asked.text("q"), with_private=not asked.public_only))
    text = _readable_text(db, own, place)
    return values | {
        "has_picture": _extension(found["Image"]) in _PICTURES,
        "children": {each.name: fetched_at(db, replace(own, table=each)) for each in TABLES[1:]},
        "text": text and search.highlighter().whole(text[:_TEXT_CHARACTERS]),
        "is_text_cut": len(text) > _TEXT_CHARACTERS,
    }


@routes.get("/file")
async def file(request: web.Request) -> web.Response:
    """Send a file. Only our own screenshots are shown; what a site sent is saved, with no type."""
    asked = PageRequest.of(request)
    name, body, is_capture = await context(request).in_thread(lambda db: _file(db, asked))
    if is_capture and (picture := _PICTURES.get(_extension(body))):
        return web.Response(body=body, content_type=picture, headers=disposition(name, "inline"))
    headers = _INERT | disposition(name)
    return web.Response(body=body, content_type="application/octet-stream", headers=headers)


def _file(db: Database, asked: PageRequest) -> tuple[str, bytes, bool]:
    """Return a file's name and bytes, and whether it is a capture."""
    listing = listing_for(db, asked)
    column, chosen = listing.table.column(asked.text("file")), listing.selection
    if chosen and is_of_pages(listing):
        listing = table_listing(db, replace(chosen, raw_content=True))
    names = [each for each in listing.table.columns if each.name in ("SuggestedName", "Name")]
    _, found = Rows(listing, (column, *names)).at(_place(asked) or FIRST)
    values = found[column.name] if isinstance(found[column.name], list) else [found[column.name]]
    body = values[index] if (index := asked.number("item")) < len(values) else None
    name = found[names[0].name] if names and chosen else None
    if column.type is Type.BYTES and isinstance(body, dict):
        name, body = body["name"], file_body(db, body).read()
    if not isinstance(body, bytes):
        raise NotStored(f"This row has no file in {column.name}.")
    stem, extension = split_extension(name or column.name)
    is_capture = column.source is Source.CAPTURE
    return safe_name(stem, _extension(body) if is_capture else extension), body, is_capture


def _readable_text(db: Database, selection: Selection, place: Place) -> str:
    visit = visit_at(db, selection, place.at)
    version = visit and versions(db, [visit]).get(visit)
    return (ReadableVersion(db, version).text or "") if version else ""


def _run(db: Database, listing: Listing) -> Run | None:
    run_id = listing.selection and listing.selection.run_id
    return get_run(db, run_id) if run_id else None


def _is_stored(listing: Listing) -> bool:
    try:
        listing.require_stored()
    except NotStored:
        return False
    return True


def _extension(capture: bytes | None) -> str:
    return extension_of(capture or b"")


def _place(asked: PageRequest) -> Place | None:
    return Place(asked.number("at"), asked.number("row")) if asked.text("at") else None
