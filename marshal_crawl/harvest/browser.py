"""Render and capture a harvest's pages. Only a job that needs the browser imports this."""

import asyncio
from dataclasses import replace
from html import escape
from importlib import import_module
from urllib.parse import unquote

from marshal_crawl.browser.capture import Capture, capture
from marshal_crawl.browser.chromium import find_chromium
from marshal_crawl.browser.gateway import Permissions
from marshal_crawl.browser.session import BrowserSession
from marshal_crawl.download.exchange import BrowserRequest
from marshal_crawl.download.session import Session
from marshal_crawl.errors import needing_extra
from marshal_crawl.extract.html import Html
from marshal_crawl.extract.ignored import Ignored
from marshal_crawl.extract.text import Text
from marshal_crawl.harvest.assets import Assets
from marshal_crawl.harvest.page_item import ParsedPage
from marshal_crawl.model.body import Body
from marshal_crawl.model.browser_parts import PartRequest
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.job import Job
from marshal_crawl.model.limits import KB
from marshal_crawl.model.one_time_tokens import has_token
from marshal_crawl.model.page import Asset
from marshal_crawl.model.routes import route_of, without_route
from marshal_crawl.model.tables import DOCUMENTS

# A longer one is an upload or a report, and asks for nothing.
_LONGEST_REQUEST = 32 * KB


class PageRenderer:
    def __init__(self, job: Job, session: Session) -> None:
        # Better to say so now than after the first download.
        find_chromium()
        if "Pdfa" in job.captures:
            with needing_extra("pdfa"):
                import_module("marshal_crawl.browser.pdfa")
        self._job = job
        self._browsing = BrowserSession(session, Permissions(records=_keeps_parts(job)))
        self._browsing.warm_up()
        self._tasks: set[asyncio.Task[Capture]] = set()
        self._is_closed = False

    async def check_hide(self) -> None:
        """Capture an empty page with `hide`, since only Chromium knows which selectors it takes."""
        job = self._job
        if job.options.hide and job.captures:
            empty = FetchResult(job.first_url, 200, headers=[("Content-Type", "text/html")])
            empty.body = Body(b"<link rel=icon href=data:,>")
            await capture(self._browsing, empty, replace(job.options, capture_delay=0), ("Image",))

    async def apply(self, item: ParsedPage, assets: Assets) -> None:
        """Add the captures; with `javascript`, also put the rendered page in the source's place."""
        page, options = item.page, self._job.options
        answer = page.answer
        columns = () if page.skip else self._job.captures
        is_page = item.html is not None and not answer.is_redirect
        if not is_page or not (columns or options.javascript) or self._is_closed:
            return
        if route_of(answer.url) and answer.is_good and not page.skip:
            # The other routes, and the next run, find the application's one answer there.
            address = without_route(answer.url)
            assets.add(Asset(address, replace(answer, url=address, redirects=())))
        if self._job.follows_links and options.given_depth != 1:
            known = len(page.links) + 1
            self._browsing.expect(min(known, options.max_pages or known) - 1)
        # Many pages may wait for a tab, and only their bodies can do that on disk.
        item.html = None
        task = asyncio.create_task(capture(self._browsing, answer, options, columns))
        self._tasks.add(task)
        await asyncio.wait([task])
        self._tasks.discard(task)
        if task.cancelled():
            return
        _take(item, task.result(), Ignored.of(self._job.description))
        for asked, given in () if page.skip else task.result().parts:
            if part := _as_asset(asked, given, is_signed_in=self._job.account is not None):
                assets.add(part)

    async def close(self) -> None:
        """End the captures under way, which is safe once the run stores no more pages."""
        self._is_closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._browsing.close()


def _keeps_parts(job: Job) -> bool:
    """Tell whether the run stores pages that an archive could not replay without their parts."""
    return job.table is not DOCUMENTS and (job.options.javascript or bool(job.asset_tables))


def _as_asset(asked: BrowserRequest, answer: FetchResult, *, is_signed_in: bool) -> Asset | None:
    """Return a page's part as it is stored, unless it cannot be replayed or may hold a secret."""
    body, size = asked.body or b"", answer.body.size if answer.body else 0
    is_whole = answer.header("content-range") in (None, f"bytes 0-{size - 1}/{size}")
    if not (answer.is_good and is_whole) or answer.status == 304 or asked.method == "OPTIONS":
        return None
    if len(body) > _LONGEST_REQUEST or (is_signed_in and (body or has_token(asked.url))):
        return None
    kinds = [value for name, value in asked.headers.items() if name.lower() == "content-type"]
    url = PartRequest(asked.url, asked.method, kinds[0] if kinds and body else "", body).asset_url
    return Asset(url, replace(answer, url=url))


def _links(html: Html) -> list[str]:
    """Return the links with their routes, but for those that only name an element of the page."""
    links = html.links(with_routes=True)
    return [
        html.url if link == html.url + route and _has_id(html, route[1:]) else link
        for link, route in zip(links, map(route_of, links), strict=True)
    ]


def _has_id(html: Html, name: str) -> bool:
    return bool(name) and f' id="{escape(unquote(name))}"'.encode() in html.utf8


def _take(item: ParsedPage, result: Capture, ignored: Ignored) -> None:
    page, answer = item.page, item.page.answer
    assert answer.body is not None
    address = without_route(answer.url)
    page.screenshot = Body(result.screenshot) if result.screenshot else None
    page.pdf = Body(result.pdf) if result.pdf else None
    page.error = page.error or result.remark
    for shortfall in result.shortfalls:
        page.fall_short(shortfall)
        page.is_worth_retrying = True
    text = Text(answer.body.read(), answer.charset, answer.url)
    if result.html is not None:
        # The encoding stays the source's, since a link's query is written in it.
        text.utf8 = result.html.replace("\0", "\ufffd").encode()
    item.html = Html(text, address if result.html is None else result.url)
    if result.html is not None:
        page.title, page.canonical = item.html.title, item.html.canonical or page.canonical
        if address != answer.url and page.canonical:
            # An application names one URL for all its routes.
            page.canonical += route_of(answer.url)
        page.rendered = Body(ignored.visible_text(text.utf8).encode())
        if answer.is_success:
            went_on_to = [result.url] if result.url != address else []
            page.links = list(dict.fromkeys([*went_on_to, *_links(item.html)]))
