"""Start a harvest from a pasted URL, or preview a list, run it and download it."""

import asyncio
from collections.abc import Mapping

from aiohttp import web

from marshal_crawl.errors import BadInput, NotStored, RunFailed
from marshal_crawl.model import option_values
from marshal_crawl.model.filenames import safe_name
from marshal_crawl.model.names import unknown
from marshal_crawl.model.urls import origin_of
from marshal_crawl.web.context import context, needs
from marshal_crawl.web.crawls import ListScrape
from marshal_crawl.web.pages.downloads import disposition
from marshal_crawl.web.pages.home import see_other
from marshal_crawl.web.pages.render import Values, render
from marshal_crawl.web.pages.request import PageRequest, link
from marshal_crawl.web.policy import Access

routes = web.RouteTableDef()
_FORMATS = {"xlsx": "Excel", "csv": "CSV", "jsonl": "JSON Lines", "json": "JSON", "xml": "XML"}
_ROWS_SHOWN = 6
# Work that ends by then is shown at once, with no page in between.
_PATIENCE_SECONDS = 2


@routes.get("/start")
async def start_page(request: web.Request) -> web.Response:
    return _start_page(request, {}, None)


@routes.post("/start")
async def start(request: web.Request) -> web.Response:
    """Take the connection string from the body, since it may hold a password."""
    form, crawls = await _form(request), context(request).crawls
    connection = form.get("connection", "").strip()
    try:
        if form.get("what") == "list":
            return await _show_soon(crawls.preview_list(connection))
        return see_other(link("harvest", run=await crawls.start_harvest(connection)))
    except (BadInput, RunFailed) as error:
        return _start_page(request, form, str(error))


@routes.post("/stop")
async def stop(request: web.Request) -> web.Response:
    asked, crawls = PageRequest.of(request), context(request).crawls
    if list_id := asked.text("id"):
        await crawls.stop_list(crawls.list_named(list_id))
        return see_other(link("list", id=list_id))
    await crawls.stop_harvest(asked.number("run"))
    return see_other(link("harvest", run=asked.number("run")))


@routes.get("/list")
@needs(Access.ADMINISTRATOR)
async def list_page(request: web.Request) -> web.Response:
    scrape = _list_of(request)
    values: Values = {"scrape": scrape, "formats": _FORMATS, "names": [], "rows": []}
    if scrape.rows:
        values |= {"names": [each.name for each in scrape.rows.columns], "rows": scrape.rows.first}
    elif plan := scrape.plan:
        values |= {"names": [each.name for each in plan.extraction.fields], "rows": plan.first_rows}
    values["rows"] = values["rows"][:_ROWS_SHOWN]
    return render("list.html", PageRequest.of(request), values)


@routes.post("/list")
async def choose(request: web.Request) -> web.Response:
    form, seen = await _form(request), _list_of(request)
    number = _whole(form, "list")
    if seen.plan and number == seen.plan.chosen:
        number = seen.request.list_number
    try:
        scrape = context(request).crawls.choose(
            seen,
            is_preview="run" not in form,
            list_number=number,
            details="details" in form,
            pages=_whole(form, "pages"),
        )
    except RunFailed as error:
        raise web.HTTPConflict(text=str(error)) from None
    return await _show_soon(scrape)


@routes.get("/list-download")
@needs(Access.ADMINISTRATOR)
async def download(request: web.Request) -> web.StreamResponse:
    scrape, extension = _list_of(request), PageRequest.of(request).text("format")
    if extension not in _FORMATS:
        raise unknown("format", extension, _FORMATS)
    if scrape.rows is None:
        raise NotStored("This list has not been run to its end, so it has no file.")
    path = await asyncio.to_thread(scrape.rows.as_file, extension)
    name = safe_name(f"{origin_of(scrape.request.url).host}-list", f".{extension}")
    headers = disposition(name) | {"Content-Type": "application/octet-stream"}
    return web.FileResponse(path, headers=headers)


def _start_page(request: web.Request, form: Mapping[str, str], error: str | None) -> web.Response:
    asked, crawls = PageRequest.of(request), context(request).crawls
    values: Values = {"form": form, "error": error, "harvests": [], "lists": []}
    if asked.caller.is_administrator:
        values["harvests"] = [each for each in crawls.harvests.values() if each.outcome.run_id]
        values["lists"] = [each for each in reversed(crawls.lists.values()) if not each.is_preview]
    return render("start.html", asked, values, 400 if error else 200)


async def _show_soon(scrape: ListScrape) -> web.Response:
    if scrape.task:
        await asyncio.wait([scrape.task], timeout=_PATIENCE_SECONDS)
    return see_other(link("list", id=scrape.id))


def _list_of(request: web.Request) -> ListScrape:
    return context(request).crawls.list_named(PageRequest.of(request).text("id"))


async def _form(request: web.Request) -> dict[str, str]:
    try:
        fields = await request.post()
    except (ValueError, LookupError):
        raise BadInput("The form cannot be read. Send it URL-encoded, in UTF-8.") from None
    return {name: value for name, value in fields.items() if isinstance(value, str)}


def _whole(form: Mapping[str, str], name: str) -> int | None:
    text = form.get(name, "").strip()
    try:
        return option_values.whole(1)(text) if text else None
    except ValueError as expected:
        raise BadInput(f"{name} must be {expected}.") from None
