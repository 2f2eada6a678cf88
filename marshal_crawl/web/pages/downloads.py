"""Send a listing as a file, made as fast as the client reads it."""

import asyncio
import logging
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from marshal_crawl.errors import BadInput, MarshalError
from marshal_crawl.export.filter import Filter
from marshal_crawl.export.formats import Format
from marshal_crawl.export.listing import Listing
from marshal_crawl.export.outputs import format_for
from marshal_crawl.model.filenames import safe_name
from marshal_crawl.model.limits import KB
from marshal_crawl.model.names import unknown
from marshal_crawl.model.tables import Row
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.web.context import context
from marshal_crawl.web.pages.listings import (
    SCOPE,
    columns_for,
    filter_for,
    is_of_pages,
    listing_for,
)
from marshal_crawl.web.pages.request import PageRequest

logger = logging.getLogger(__name__)
routes = web.RouteTableDef()
_CHUNK_BYTES = 256 * KB
_ARCHIVE = "warc.gz"
_PARAMETERS = (*SCOPE, "show", "all", "column", "match", "text", "format", "at", "row")


def formats_for(listing: Listing, wanted: Filter) -> dict[str, str]:
    """Return the name of each, by its extension."""
    formats = {"csv": "CSV", "xlsx": "Excel", "jsonl": "JSON Lines", "json": "JSON", "xml": "XML"}
    if find_spec("pyarrow"):
        formats["parquet"] = "Parquet"
    if is_of_pages(listing) and not wanted and find_spec("warcio"):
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
    """Yield the file's name, once the request is known to be good, and then its bytes."""
    for name, _ in asked.without(*_PARAMETERS):
        # Passed over, a mistyped filter would give other rows than were meant.
        raise unknown("parameter", name, _PARAMETERS)
    with open_store(location, create=False) as db:
        listing = listing_for(db, asked)
        wanted, extension = filter_for(listing, asked), asked.text("format") or "csv"
        if extension not in (formats := formats_for(listing, wanted)):
            raise BadInput(f"These rows can be had as {', '.join(formats)}.")
        columns = columns_for(listing, asked)
        if asked.text("all"):
            # As in `export`, that leaves captures out, unless they were chosen.
            columns = tuple(dict.fromkeys(listing.table.select(None) + columns))
        rows = listing.rows(columns, wanted)
        run_id = listing.selection and listing.selection.run_id
        scope = f"run-{run_id}" if run_id else asked.text("site").replace(":", "-")
        name = safe_name(f"{scope}-{listing.table.name}".removeprefix("-"), f".{extension}")
        yield name.encode()
        buffer = BytesIO()
        if listing.selection and extension == _ARCHIVE:
            from marshal_crawl.export.warc import write_warc

            steps = write_warc(db, listing.selection, buffer, name)
        else:
            steps = _write(format_for(Path(name))(buffer, columns), rows)
        for _ in steps:
            if buffer.tell() >= _CHUNK_BYTES:
                yield buffer.getvalue()
                buffer.seek(0)
                buffer.truncate()
        yield buffer.getvalue()


def _write(output: Format, rows: Iterator[Row]) -> Iterator[None]:
    """Write the rows, and yield whenever the buffer may be emptied."""
    for row in rows:
        output.write([row])
        yield
    output.finish()
