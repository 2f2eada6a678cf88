"""A listing as a file, made as fast as the client reads it."""

import asyncio
import logging
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from marshal_crawl.errors import BadInput, MarshalError, NotStored
from marshal_crawl.export.outputs import format_for
from marshal_crawl.export.records import require_fitted
from marshal_crawl.model.filenames import safe_name
from marshal_crawl.model.limits import KB
from marshal_crawl.model.names import unknown
from marshal_crawl.model.tables import PAGE
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.selection import require_stored
from marshal_crawl.store.themes.records import records_in_order
from marshal_crawl.web.context import context
from marshal_crawl.web.pages.listings import Columns, Filter, Listing, listing_for
from marshal_crawl.web.pages.request import PageRequest

logger = logging.getLogger(__name__)
routes = web.RouteTableDef()
_CHUNK_BYTES = 256 * KB
_ARCHIVE = "warc.gz"
_OF_THE_LISTING = ("table", "site", "url", "run", "theme", "uploaded")
_PARAMETERS = (*_OF_THE_LISTING, "show", "all", "column", "match", "text", "format", "at", "row")


def formats_for(listing: Listing, wanted: Filter) -> dict[str, str]:
    """The name of each, by its extension."""
    formats = {"csv": "CSV", "xlsx": "Excel", "jsonl": "JSON Lines", "json": "JSON", "xml": "XML"}
    if find_spec("pyarrow"):
        formats["parquet"] = "Parquet"
    if listing.archive and not wanted.columns and find_spec("warcio"):
        formats[_ARCHIVE] = "WARC archive"
    return formats


def disposition(name: str, kind: str = "attachment") -> dict[str, str]:
    return {"Content-Disposition": f"{kind}; filename*=UTF-8''{quote(name, safe='')}"}


@routes.get("/download")
async def download(request: web.Request) -> web.StreamResponse:
    pieces = _pieces(context(request).db.location, PageRequest.of(request))
    # A connection stays with its thread, and a slow client must not occupy a shared one.
    thread = ThreadPoolExecutor(1, "download")

    async def next_piece() -> bytes | None:
        return await asyncio.wrap_future(thread.submit(lambda: next(pieces, None)))

    try:
        response = web.StreamResponse(headers=disposition((await next_piece() or b"").decode()))
        response.content_type = "application/octet-stream"
        await response.prepare(request)
        try:
            while request.method != "HEAD" and (piece := await next_piece()) is not None:
                await response.write(piece)
        except (MarshalError, ConnectionError) as error:
            if isinstance(error, MarshalError):
                logger.error("A download broke off. %s", error)
            # With no last chunk, the client knows that the file is not whole.
            if request.transport:
                request.transport.abort()
        return response
    finally:
        thread.submit(pieces.close)
        thread.shutdown(wait=False)


def _pieces(location: str, asked: PageRequest) -> Generator[bytes, None, None]:
    """First the file's name, once the request is known to be good; then its bytes."""
    for name, _ in asked.without(*_PARAMETERS):
        # Passed over, a mistyped filter would give other rows than were meant.
        raise unknown("parameter", name, _PARAMETERS)
    with open_store(location, create=False) as db:
        listing = listing_for(db, asked)
        _require_site(db, listing)
        if listing.theme:
            require_fitted(db, listing.theme)
        wanted, extension = Filter.of(listing, asked), asked.text("format") or "csv"
        if extension not in (formats := formats_for(listing, wanted)):
            raise BadInput(f"These rows can be had as {', '.join(formats)}.")
        columns = listing.shown(asked)
        if asked.text("all"):
            # As in `export`, that leaves captures out, unless they were chosen.
            columns = tuple(dict.fromkeys(listing.table.select(None) + columns))
        scope = f"run-{listing.run.id}" if listing.run else asked.text("site").replace(":", "-")
        name = safe_name(f"{scope}-{listing.table.name}".removeprefix("-"), f".{extension}")
        yield name.encode()
        buffer = BytesIO()
        for _ in _write(db, listing, wanted, columns, name, buffer):
            if buffer.tell() >= _CHUNK_BYTES:
                yield buffer.getvalue()
                buffer.seek(0)
                buffer.truncate()
        yield buffer.getvalue()


def _require_site(db: Database, listing: Listing) -> None:
    """An empty file for a mistyped site would pass for a result."""
    if (chosen := listing.selection) and chosen.site:
        try:
            require_stored(db, replace(chosen, table=PAGE, url=None))
        except NotStored:
            raise NotStored(f"There is no site {chosen.site[:100]!r} to show.") from None


def _write(
    db: Database, listing: Listing, wanted: Filter, columns: Columns, name: str, buffer: BytesIO
) -> Iterator[None]:
    """Yields whenever the buffer may be emptied."""
    if listing.archive and name.endswith(_ARCHIVE):
        from marshal_crawl.export.warc import write_warc

        yield from write_warc(db, listing.archive, buffer, name)
        return
    output = format_for(Path(name))(buffer, columns)
    if listing.theme:
        rows = records_in_order(db, listing.theme)
    else:
        rows = (row for _, some in listing.read(wanted.needs(columns), -1) for row in some)
    for row in filter(wanted.passes, rows):
        output.write([{each.name: row.get(each.name) for each in columns}])
        yield
    output.finish()
