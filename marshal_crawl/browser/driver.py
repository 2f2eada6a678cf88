"""Run Playwright on a thread and an event loop of its own.

On Windows the loop that Twisted needs cannot start a process. Elsewhere the thread keeps the
parsing of large messages from holding up downloads.
"""

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from marshal_crawl.browser.errors import BrowserLost, RenderFailed

T = TypeVar("T")
# For what takes Chromium no time unless it is stuck.
PATIENCE = 30.0


class Driver:
    def __init__(self) -> None:
        self._home = asyncio.get_running_loop()
        if sys.platform == "win32":
            self._loop: asyncio.AbstractEventLoop = asyncio.ProactorEventLoop()
        else:
            import uvloop

            self._loop = uvloop.new_event_loop()
        # Playwright leaves failed futures behind when its driver dies; callers hear of it anyway.
        self._loop.set_exception_handler(lambda _loop, _context: None)
        threading.Thread(target=self._run, name="browser", daemon=True).start()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def call(self, work: Coroutine[Any, Any, T], seconds: float = PATIENCE) -> T:
        """Do work on the browser itself, which fails only when the browser does."""
        try:
            async with asyncio.timeout(seconds):
                return await self.start(work)
        # A dead driver raises a bare Exception.
        except Exception as error:
            raise BrowserLost(f"The browser stopped working: {first_line(error)}") from error

    async def attempt(self, work: Coroutine[Any, Any, Any], seconds: float = 10) -> None:
        """Close something that may be dead already."""
        try:
            await self.call(work, seconds)
        except RenderFailed:
            return

    def at_home(self, listener: Callable[[Any], object]) -> Callable[[Any], None]:
        """Return a listener for Playwright's events that runs on the caller's loop."""

        def forward(event: Any) -> None:
            self._home.call_soon_threadsafe(listener, event)

        return forward

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run(self) -> None:
        self._loop.run_forever()
        self._loop.close()


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300] or "no answer"
