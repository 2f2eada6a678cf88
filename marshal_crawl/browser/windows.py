"""Open each tab of a browser context in a window of its own.

Playwright's pages share a window. Chrome and Edge then draw all but the one in front about once a
second, and each scroll and screenshot waits for that.
"""

import asyncio
from typing import Any, Self

from playwright.async_api import BrowserContext, Page

from marshal_crawl.browser.chromium import Instance


class Windows:
    """Use it on the driver's loop."""

    def __init__(self, instance: Instance, context: BrowserContext, context_id: str) -> None:
        self.context = context
        self._control = instance.control
        self._context_id = context_id
        # None stands for the context's end.
        self._opened = asyncio.Queue[Page | None]()
        context.on("page", self._on_page)
        context.on("close", lambda _: self._opened.put_nowait(None))

    @classmethod
    async def of_new_context(cls, instance: Instance, **options: Any) -> Self:
        async def ids() -> set[str]:
            found = await instance.control.send("Target.getBrowserContexts")
            return set(found["browserContextIds"])

        # Playwright keeps the id to itself.
        async with instance.new_context_turn:
            before = await ids()
            context = await instance.browser.new_context(**options)
            return cls(instance, context, (await ids() - before).pop())

    async def open(self) -> Page:
        """Return an empty page. They are all alike, so it need not be the one that this opened."""
        target = {"url": "about:blank", "browserContextId": self._context_id, "newWindow": True}
        await self._control.send("Target.createTarget", target)
        if page := await self._opened.get():
            return page
        self._opened.put_nowait(None)
        raise ConnectionError("Its window has closed")

    async def _on_page(self, page: Page) -> None:
        if await page.opener() or page.url != "about:blank":
            await page.close()
        else:
            self._opened.put_nowait(page)
