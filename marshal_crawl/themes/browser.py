"""Read a theme's pages in the browser: wait for content, scroll and click."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from time import monotonic

from marshal_crawl.browser.errors import RenderFailed
from marshal_crawl.browser.gateway import Permissions
from marshal_crawl.browser.session import BrowserSession
from marshal_crawl.browser.tab import Tab
from marshal_crawl.download.session import Session
from marshal_crawl.extract.extractor import Extractor
from marshal_crawl.extract.selectors import for_browser
from marshal_crawl.extract.text import Text
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.routes import route_of
from marshal_crawl.model.themes.crawl_step import ALL_SCREENS, CrawlStep
from marshal_crawl.model.themes.records import substance
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.model.urls import without_query
from marshal_crawl.themes.extracted_page import (
    ExtractedPage,
    PageFailed,
    read_text,
    require_success,
)

_LOOK_SECONDS = 0.1
# Each site has a browser context and tabs of its own, and a theme may cover thousands.
_SITES_KEPT_OPEN = 4


class Renderer:
    def __init__(self, theme: Theme, step: CrawlStep, extractor: Extractor) -> None:
        self._theme = theme
        self._step = step
        self._extractor = extractor
        self._timeout = step.applied_to(theme.options).timeout
        self._allow = Permissions(
            step.allow_javascript is not False,
            step.allow_image,
            step.allow_plugin,
            bool(theme.extraction.next_click or step.scroll_more_pages),
        )
        # The one that was used last comes last.
        self._browsings: dict[Session, BrowserSession] = {}
        self._users = Counter[Session]()

    async def read(self, session: Session, url: str, answer: FetchResult) -> ExtractedPage:
        encoding = _encoding(answer)
        try:
            async with self._browsing(session) as browsing:
                return await browsing.visit(
                    _at_route(answer, url),
                    lambda tab: self._settled(tab, self._reader(tab, url, encoding)),
                )
        except RenderFailed as error:
            raise PageFailed(str(error)) from None

    async def clicking(
        self, session: Session, url: str, answer: FetchResult
    ) -> AsyncGenerator[ExtractedPage]:
        button = self._theme.extraction.next_click
        assert button
        try:
            async with (
                self._browsing(session) as browsing,
                browsing.open(_at_route(answer, url)) as tab,
            ):
                read = self._reader(tab, url, _encoding(answer))
                shown = await self._settled(tab, read)
                while True:
                    before = substance(self._theme, shown.found.records, shown.found.clues)
                    yield shown
                    tab.gateway.failed_fetch = None
                    if not await tab.click(for_browser(button)):
                        return
                    await self._turned(tab, read, before)
                    shown = await self._settled(tab, read)
                    shown.by_click = True
        except RenderFailed as error:
            raise PageFailed(str(error)) from None

    async def close(self) -> None:
        while self._browsings:
            await self._browsings.popitem()[1].close()

    @asynccontextmanager
    async def _browsing(self, session: Session) -> AsyncIterator[BrowserSession]:
        browsing = self._browsings.pop(session, None) or BrowserSession(session, self._allow)
        self._browsings[session] = browsing
        self._users[session] += 1
        try:
            while len(idle := self._idle_sessions()) > _SITES_KEPT_OPEN:
                del self._users[idle[0]]
                await self._browsings.pop(idle[0]).close()
            yield browsing
        finally:
            self._users[session] -= 1

    def _idle_sessions(self) -> list[Session]:
        return [session for session in self._browsings if not self._users[session]]

    def _reader(self, tab: Tab, url: str, encoding: str) -> Callable[[str], ExtractedPage]:
        def read(html: str) -> ExtractedPage:
            text = Body(html.encode(errors="replace"))
            return read_text(self._extractor, url, tab.url, text, encoding)

        return read

    async def _settled(self, tab: Tab, read: Callable[[str], ExtractedPage]) -> ExtractedPage:
        if self._step.wait_onload:
            await self._wait_for_everything(tab, read)
        else:
            await self._wait_until_it_fits(tab, lambda html: not read(html).found.misfit)
        if self._step.scroll_more_pages:
            await self._scroll(tab)
        return read(await tab.html())

    async def _wait_for_everything(self, tab: Tab, read: Callable[[str], ExtractedPage]) -> None:
        def is_whole(html: str) -> bool:
            found = read(html).found
            lacking = set(found.unmatched) - {"next_page", "next_click"}
            return not found.misfit and not (lacking and (found.records or found.clues))

        await tab.wait_for_load(self._timeout)
        deadline = monotonic() + self._step.lazy_cycle
        await tab.wait_for_quiet(self._step.lazy_cycle)
        await tab.wait_until(is_whole, deadline - monotonic())

    async def _wait_until_it_fits(self, tab: Tab, fits: Callable[[str], bool]) -> None:
        deadline = monotonic() + self._timeout
        while monotonic() < deadline and not await tab.wait_for_load(0):
            if await tab.wait_until(fits, _LOOK_SECONDS):
                return
        await tab.wait_until(fits, self._step.lazy_cycle)

    async def _scroll(self, tab: Tab) -> None:
        lazy = self._step.lazy_cycle
        tab.gateway.failed_fetch = None
        await tab.call("gather")
        for _ in range(self._step.scroll_more_pages):
            # Rows that are still on their way would never be drawn.
            if await tab.call("recycles"):
                await tab.wait_for_quiet(lazy)
            if not await tab.scroll():
                # At the end of the page, unless more of it is on its way.
                await tab.wait_until((await tab.html()).__ne__, lazy)
                # What lies beyond this end will count as deleted, so a slow answer is awaited.
                if self._step.scroll_more_pages == ALL_SCREENS:
                    await tab.wait_for_quiet(self._timeout)
                if not await tab.scroll():
                    _refuse_false_end(tab)
                    break
            await asyncio.sleep(1 / self._step.scroll_window_ratio)
        await tab.wait_for_quiet(lazy)

    async def _turned(self, tab: Tab, read: Callable[[str], ExtractedPage], before: int) -> None:
        """Return once the click has had its effect, or is seen to have none."""

        def is_new(html: str) -> bool:
            found = read(html).found
            return not found.misfit and substance(self._theme, found.records, found.clues) != before

        if await tab.wait_until(is_new, self._step.lazy_cycle):
            return
        if not await tab.wait_for_quiet(self._timeout):
            raise RenderFailed(f"The click brought no page within {self._timeout:g} s")
        if not is_new(await tab.html()):
            _refuse_false_end(tab)


def _refuse_false_end(tab: Tab) -> None:
    """Fail a list that has stopped growing because its server failed."""
    if url := tab.gateway.failed_fetch:
        raise RenderFailed(f"The list asked for more, and {without_query(url)} failed")


def _at_route(answer: FetchResult, url: str) -> FetchResult:
    return replace(answer, url=answer.url + route_of(url))


def _encoding(answer: FetchResult) -> str:
    return Text(require_success(answer).read(), answer.charset, answer.url).encoding
