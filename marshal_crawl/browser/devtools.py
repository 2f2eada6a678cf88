"""Talk to a tab over DevTools. No call on it outlasts its time limit or the tab."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, Self

from playwright.async_api import CDPSession, Page

from marshal_crawl.browser.driver import Driver, first_line
from marshal_crawl.browser.errors import BrowserLost, Navigated, RenderFailed
from marshal_crawl.browser.windows import Windows

Event = dict[str, Any]
_NAVIGATED = ("context", "navigated", "Not attached to an active page")


class DevTools:
    _page: Page
    _session: CDPSession

    def __init__(self, driver: Driver, seconds: float) -> None:
        self.seconds = seconds
        self._driver = driver
        self._ended: asyncio.Future[RenderFailed] = asyncio.get_running_loop().create_future()

    async def open(
        self, windows: Windows, listeners: Mapping[str, Callable[[Event], object]]
    ) -> Self:
        at_home = self._driver.at_home

        async def open_page() -> None:
            page = self._page = await windows.open()
            crashed = at_home(lambda _: self.end(BrowserLost("The page crashed the browser's tab")))
            page.on("crash", crashed)
            page.on("close", at_home(lambda _: self.end(BrowserLost("The browser's tab closed"))))
            self._session = await windows.context.new_cdp_session(page)
            for name, listener in listeners.items():
                self._session.on(name, at_home(listener))  # type: ignore[call-overload,unused-ignore]

        await self._driver.call(open_page())
        return self

    @property
    def is_usable(self) -> bool:
        return not self._ended.done()

    def end(self, reason: RenderFailed) -> None:
        """Make every call fail, those under way too."""
        if self.is_usable:
            self._ended.set_result(reason)

    async def send(self, method: str, seconds: float | None = None, **parameters: Any) -> Event:
        seconds = self.seconds if seconds is None else seconds
        if self.is_usable:
            call = self._driver.start(self._session.send(method, parameters))
            try:
                waits: list[asyncio.Future[Any]] = [call, self._ended]
                await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
                if call.done():
                    return self._result(call)
            finally:
                call.cancel()
            self.end(RenderFailed(f"The page did not respond in the browser for {seconds:g} s"))
        reason = self._ended.result()
        raise type(reason)(*reason.args)

    async def close(self) -> None:
        self.end(BrowserLost("The browser's tab closed"))
        await self._driver.attempt(self._page.close())

    def _result(self, call: asyncio.Future[Event]) -> Event:
        error = call.exception()
        if error is None:
            return call.result()
        message = first_line(error).removeprefix("CDPSession.send: ")
        if "Protocol error" not in message or "closed" in message or "crashed" in message:
            lost = BrowserLost(f"The browser stopped working: {message}")
            self.end(lost)
            raise lost
        if any(sign in message for sign in _NAVIGATED):
            raise Navigated("The page keeps replacing itself in the browser")
        raise RenderFailed(f"The browser failed: {message}")
