"""The browser's part in a harvest. Only a job that needs the browser imports this."""

import asyncio
from dataclasses import replace

from marshal_crawl.browser.capture import Capture, capture
from marshal_crawl.browser.chromium import find_chromium
from marshal_crawl.browser.session import BrowserSession
from marshal_crawl.download.session import Session
from marshal_crawl.extract.html import Html
from marshal_crawl.extract.ignored import Ignored
from marshal_crawl.extract.text import Text
from marshal_crawl.harvest.page_item import ParsedPage
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.job import Job


class PageRenderer:
    def __init__(self, job: Job, session: Session) -> None:
        # Better to say so now than after the first download.
        find_chromium()
        self._job = job
        self._browsing = BrowserSession(session)
        self._tasks: set[asyncio.Task[Capture]] = set()
        self._is_closed = False

    async def check_hide(self) -> None:
        """Only Chromium knows which selectors it takes, so it captures an empty page with this."""
        job = self._job
        if job.options.hide and job.captures:
            empty = FetchResult(job.first_url, 200, headers=[("Content-Type", "text/html")])
            empty.body = Body(b"<link rel=icon href=data:,>")
            await capture(self._browsing, empty, replace(job.options, capture_delay=0), ("Image",))

    async def apply(self, item: ParsedPage) -> None:
        """Add the captures; with `javascript`, also put the rendered page in the source's place."""
        page, options = item.page, self._job.options
        answer = page.answer
        columns = () if page.skip else self._job.captures
        is_page = item.html is not None and not answer.is_redirect
        if not is_page or not (columns or options.javascript) or self._is_closed:
            return
        if self._job.follows_links and options.given_depth != 1:
            known = len(page.links) + 1
            self._browsing.expect(min(known, options.max_pages or known) - 1)
        # Many pages may wait for a tab, and only their bodies can do that on disk.
        item.html = None
        task = asyncio.create_task(capture(self._browsing, answer, options, columns))
        self._tasks.add(task)
        await asyncio.wait([task])
        self._tasks.discard(task)
        if not task.cancelled():
            _take(item, task.result(), Ignored.of(self._job.description))

    async def close(self) -> None:
        """Only once the run stores no more pages, since those under way lose their captures."""
        self._is_closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._browsing.close()


def _take(item: ParsedPage, result: Capture, ignored: Ignored) -> None:
    page, answer = item.page, item.page.answer
    assert answer.body is not None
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
    item.html = Html(text, answer.url if result.html is None else result.url)
    if result.html is not None:
        page.title, page.canonical = item.html.title, item.html.canonical or page.canonical
        page.rendered = Body(ignored.visible_text(text.utf8).encode())
        if answer.is_success:
            went_on_to = [result.url] if result.url != answer.url else []
            page.links = list(dict.fromkeys([*went_on_to, *item.html.links()]))
