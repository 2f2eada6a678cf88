"""Give a session its own cookies, storage and cache in the browser, and tabs that it reuses."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from marshal_crawl.browser.chromium import Chromium, Instance
from marshal_crawl.browser.cookies import CookieBridge
from marshal_crawl.browser.errors import BrowserLost, RenderFailed
from marshal_crawl.browser.gateway import Permissions
from marshal_crawl.browser.responses import PartCache
from marshal_crawl.browser.tab import Tab, script
from marshal_crawl.browser.windows import Windows
from marshal_crawl.download.cookies import Cookies
from marshal_crawl.download.session import Session
from marshal_crawl.download.visit import visit_of
from marshal_crawl.errors import MarshalError
from marshal_crawl.model.fetch_result import FetchResult

T = TypeVar("T")
# Tabs spend much of their time waiting, so there are more of them than cores.
TABS = min(4 * (os.cpu_count() or 1), 12)
# A tab's memory grows with each page that it has shown.
_PAGES_PER_TAB = 50
_HANDOVER_SECONDS = 5.0
_ATTEMPTS = 4


@dataclass(eq=False)
class _Context:
    instance: Instance
    windows: Windows
    cookies: CookieBridge
    idle: list[Tab] = field(default_factory=list)


class BrowserSession:
    """Start nothing until it is needed. Its owner must `close` it."""

    def __init__(self, session: Session, allow: Permissions | None = None) -> None:
        self._session = session
        self._allow = allow or Permissions()
        self._chromium = session.network.companion(Chromium)
        self._cache = PartCache()
        self._turns = asyncio.Semaphore(TABS)
        self._lock = asyncio.Lock()
        self._context: _Context | None = None
        self._has_shown = asyncio.Event()
        self._spares: list[asyncio.Task[None]] = []
        self._first_tab: asyncio.Task[None] | None = None
        self._is_closed = False
        self._chromium.join()

    def warm_up(self) -> None:
        """Start the browser and a tab now, while the first page is still being downloaded."""
        self._first_tab = asyncio.create_task(self._open_first())

    def expect(self, pages: int) -> None:
        """Open tabs for so many further pages, while the first one is waited for."""
        if not self._spares and not self._has_shown.is_set():
            spares = range(min(pages, TABS - 1))
            self._spares = [asyncio.create_task(self._open_spare()) for _ in spares]

    async def visit(self, answer: FetchResult, work: Callable[[Tab], Awaitable[T]]) -> T:
        """Do `work` on the page, from the beginning again if the browser dies under it."""
        for _ in range(_ATTEMPTS - 1):
            with suppress(BrowserLost):
                async with self.open(answer) as tab:
                    return await work(tab)
        async with self.open(answer) as tab:
            return await work(tab)

    @asynccontextmanager
    async def open(self, answer: FetchResult) -> AsyncIterator[Tab]:
        """Give a tab that has begun to load this HTML answer, which is not fetched again."""
        async with self._turns, self._chromium.turns:
            headers, visit = self._session.headers, visit_of(answer)
            if (cookies := headers.cookies_in(visit)).differs_from(headers.cookies):
                async with self._apart(cookies, answer) as tab:
                    yield tab
                return
            context, tab = await self._showing(answer)
            self._has_shown.set()
            async with _discarding_on_failure(tab):
                yield tab
                tab.gateway.shut()
                await context.cookies.from_browser(keeps=headers.shares(visit))
            if tab.tools.is_usable and tab.pages_shown < _PAGES_PER_TAB:
                context.idle.append(tab)
            else:
                await _discard(tab)

    @asynccontextmanager
    async def _apart(self, jar: Cookies, answer: FetchResult) -> AsyncIterator[Tab]:
        """Show a page that has cookies of its own where no other page sees them."""
        context = await self._context_with(jar, await self._chromium.running())
        try:
            tab = await self._new_tab(context)
            await _show(context, tab, answer, self._session.options.timeout)
            async with _discarding_on_failure(tab):
                yield tab
            await _discard(tab)
        finally:
            await self._chromium.driver.attempt(context.windows.context.close())

    async def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        self._cache.close()
        opening = [*self._spares, *filter(None, [self._first_tab])]
        for task in opening:
            task.cancel()
        try:
            await asyncio.gather(*opening, return_exceptions=True)
            async with self._lock:
                if self._context:
                    await self._chromium.driver.attempt(self._context.windows.context.close())
        finally:
            self._chromium.leave()

    async def _showing(self, answer: FetchResult) -> tuple[_Context, Tab]:
        if self._first_tab and not self._first_tab.done():
            await asyncio.wait([self._first_tab])
        seconds, context = self._session.options.timeout, self._context
        if context and context.idle:
            # Whatever goes wrong may be the doing of the tab's last page.
            with suppress(RenderFailed):
                tab = context.idle.pop()
                return await _show(context, tab, answer, min(seconds, _HANDOVER_SECONDS))
        context = await self._live_context()
        return await _show(context, await self._new_tab(context), answer, seconds)

    async def _open_first(self) -> None:
        # The first page tries again, and reports what is wrong.
        with suppress(RenderFailed, MarshalError):
            context = await self._live_context()
            context.idle.append(await self._new_tab(context))

    async def _open_spare(self) -> None:
        await self._has_shown.wait()
        # A page that finds no tab opens its own, and reports what is wrong.
        with suppress(RenderFailed):
            async with self._turns, self._chromium.turns:
                if context := self._context:
                    context.idle.append(await self._new_tab(context))

    async def _new_tab(self, context: _Context) -> Tab:
        tab = Tab(self._chromium.driver, self._session, self._allow, self._cache)
        await tab.open(context.windows)
        async with _discarding_on_failure(tab):
            await tab.prepare()
        return tab

    async def _live_context(self) -> _Context:
        async with self._lock:
            if self._is_closed:
                raise RenderFailed("The run has ended")
            instance = await self._chromium.running()
            if self._context is None or self._context.instance is not instance:
                self._context = await self._context_with(self._session.headers.cookies, instance)
            return self._context

    async def _context_with(self, jar: Cookies, instance: Instance) -> _Context:
        driver = self._chromium.driver
        windows = await driver.call(self._new_context(instance))
        return _Context(instance, windows, CookieBridge(jar, driver, windows.context))

    async def _new_context(self, instance: Instance) -> Windows:
        options = self._session.options
        windows = await Windows.of_new_context(
            instance,
            no_viewport=True,
            user_agent=options.user_agent,
            java_script_enabled=self._allow.javascript,
            service_workers="block",
            accept_downloads=False,
        )
        await windows.context.add_init_script(script("before-page"))
        return windows


async def _show(
    context: _Context, tab: Tab, answer: FetchResult, seconds: float
) -> tuple[_Context, Tab]:
    async with _discarding_on_failure(tab):
        await context.cookies.to_browser(tab.tools)
        await tab.show(answer, seconds)
    return context, tab


@asynccontextmanager
async def _discarding_on_failure(tab: Tab) -> AsyncIterator[None]:
    try:
        yield
    except BaseException:
        await _discard(tab)
        raise


async def _discard(tab: Tab) -> None:
    tab.gateway.shut()
    await tab.tools.close()
