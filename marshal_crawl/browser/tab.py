"""Drive one tab. Every method ends within its time limit, and raises only RenderFailed."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib.resources import files
from time import monotonic
from typing import Any, Self

from marshal_crawl.browser.devtools import DevTools, Event
from marshal_crawl.browser.driver import Driver
from marshal_crawl.browser.errors import Navigated, RenderFailed
from marshal_crawl.browser.gateway import Gateway, Permissions
from marshal_crawl.browser.responses import PartCache
from marshal_crawl.browser.windows import Windows
from marshal_crawl.download.session import Session
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.limits import KB
from marshal_crawl.model.routes import without_route

_HELPERS = ("elements", "unfolding", "stilling", "serialising", "gathering", "helpers", "paper")
_MOST_DIALOGS = 50
_MOST_REPLACEMENTS = 20
_LOOK_SECONDS = 0.1
# Long enough for a script to act on an answer and send its next request.
_REACTION_SECONDS = 0.05


@cache
def script(name: str) -> str:
    return (files(__package__) / "scripts" / f"{name}.js").read_text("utf-8")


class Tab:
    WINDOW_HEIGHT = 800

    def __init__(
        self, driver: Driver, session: Session, allow: Permissions, cache: PartCache
    ) -> None:
        self.tools = DevTools(driver, session.options.timeout)
        self.gateway = Gateway(self.tools, session, allow, cache)
        self.url = ""
        self.pages_shown = 0
        self.width = session.options.site_width
        self._most_characters = session.options.max_page_size * KB
        self._world: int | None = None
        self._dialogs = 0
        self._frames: set[str] = set()
        self._stopped_loading = asyncio.Event()

    @property
    def is_loading(self) -> bool:
        return not self._stopped_loading.is_set()

    async def open(self, windows: Windows) -> Self:
        listeners = {
            "Fetch.requestPaused": self.gateway.on_request,
            "Page.frameNavigated": self._on_navigated,
            "Page.navigatedWithinDocument": self._on_new_address,
            "Page.frameStartedLoading": lambda event: self._on_loading(event, True),
            "Page.frameStoppedLoading": lambda event: self._on_loading(event, False),
            "Page.javascriptDialogOpening": self._on_dialog,
        }
        await self.tools.open(windows, listeners)
        return self

    async def prepare(self) -> None:
        send = self.tools.send
        calls = (send("Page.enable"), send("Fetch.enable"), self._set_width(self.width))
        tree = (await asyncio.gather(send("Page.getFrameTree"), *calls))[0]
        self.gateway.main_frame = tree["frameTree"]["frame"]["id"]

    async def show(self, answer: FetchResult, seconds: float) -> None:
        """Return once this page has replaced the last one."""
        self.pages_shown += 1
        self._dialogs = 0
        address = without_route(answer.url)
        if address != answer.url and self.url:
            # From the same address, the last page would only be told of the new route.
            await self.tools.send("Page.navigate", seconds, url="about:blank")
        self.gateway.expect(answer)
        result = await self.tools.send("Page.navigate", seconds, url=answer.url)
        if error := result.get("errorText"):
            raise RenderFailed(f"The browser could not show the page: {error}")
        self.url, self._world = address, None
        # This waits for the commit, which a hanging last page can hold up.
        await self.call("state", seconds=seconds)

    async def wait_for_load(self, seconds: float) -> bool:
        """Return whether the page has loaded. If not, it can still be read as it stands."""
        deadline = monotonic() + seconds
        while True:
            await _wait(self._stopped_loading, min(1, deadline - monotonic()))
            # Asking also finds out a page that hangs and a browser that has died.
            left = max(deadline - monotonic(), min(self.tools.seconds, 5))
            state = await self.call("state", seconds=left)
            if self._stopped_loading.is_set() and state == "complete":
                return True
            if monotonic() >= deadline:
                return False
            if self._stopped_loading.is_set():
                await asyncio.sleep(_REACTION_SECONDS)

    async def wait_for_quiet(self, seconds: float) -> bool:
        """Return whether a moment came at which no request was under way."""
        gateway, deadline = self.gateway, monotonic() + seconds
        while not gateway.quiet.is_set():
            if not await _wait(gateway.quiet, deadline - monotonic()):
                gateway.stop_waiting()
                return False
            await asyncio.sleep(_REACTION_SECONDS)
            await self.call("state")
        return True

    async def wait_until(self, fits: Callable[[str], bool], seconds: float) -> bool:
        """Return whether the HTML came to fit. A document that is half parsed is not offered."""
        deadline, last = monotonic() + seconds, None
        while True:
            if await self.call("state") != "loading" and (html := await self.html()) != last:
                if fits(html):
                    return True
                last = html
            if monotonic() >= deadline:
                return False
            await asyncio.sleep(_LOOK_SECONDS)

    async def html(self) -> str:
        """Return the DOM as it is now, with the rows that were gathered while scrolling."""
        html = await self.call("html", self._most_characters)
        if html is None:
            raise RenderFailed("The rendered page is larger than max_page_size")
        return str(html)

    async def scroll(self) -> bool:
        """Scroll down by a screen. Return whether the page moved, which at its end it does not."""
        return bool(await self.call("scroll"))

    async def click(self, selector: str) -> bool:
        """Click the first visible, enabled match (CSS or XPath). Return whether there was one."""
        point = await self.call("aim", selector)
        if isinstance(point, dict):
            for kind in ("mousePressed", "mouseReleased"):
                await self.tools.send(
                    "Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point
                )
        return bool(point)

    async def call(self, helper: str, *arguments: Any, seconds: float | None = None) -> Any:
        """Run one of the `helpers` in scripts/, in whichever document the tab has by then."""
        source = f"helpers.{helper}(...{json.dumps(arguments)})"
        for _ in range(_MOST_REPLACEMENTS):
            with suppress(Navigated):
                return await self._evaluate(source, seconds)
            self._world = None
        return await self._evaluate(source, seconds)

    async def measure_frames(self) -> bool:
        """Tell our scripts how tall frames of other origins are. Return whether it has frames."""
        return bool(await asyncio.gather(*map(self._measure_frame, self._frames)))

    async def _measure_frame(self, frame: str) -> None:
        send = self.tools.send
        # The frame may be gone. If the tab is, the next call says so.
        with suppress(RenderFailed, KeyError):
            inner = await send("Page.createIsolatedWorld", frameId=frame)
            height = await send(
                "Runtime.evaluate",
                expression="document.scrollingElement?.scrollHeight ?? 0",
                contextId=inner["executionContextId"],
            )
            node = (await send("DOM.getFrameOwner", frameId=frame))["backendNodeId"]
            own = await send("DOM.resolveNode", backendNodeId=node, executionContextId=self._world)
            await send(
                "Runtime.callFunctionOn",
                objectId=own["object"]["objectId"],
                functionDeclaration="function (height) { this.documentHeight = height }",
                arguments=[{"value": height["result"]["value"]}],
            )

    @asynccontextmanager
    async def as_on_paper(self, width: int) -> AsyncIterator[None]:
        """Show the page in print styles meanwhile, and as wide as a sheet."""
        await self.tools.send("Emulation.setEmulatedMedia", media="print")
        await self._set_width(width)
        try:
            yield
        finally:
            if self.tools.is_usable:
                await self.tools.send("Emulation.setEmulatedMedia", media="")
                await self._set_width(self.width)

    async def _set_width(self, width: int) -> None:
        # On this channel, not Playwright's: a screenshot ends by restoring this channel's size.
        await self.tools.send(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=self.WINDOW_HEIGHT,
            deviceScaleFactor=1,
            mobile=False,
        )

    async def _evaluate(self, source: str, seconds: float | None) -> Any:
        send, world = self.tools.send, self._world
        if world is None:
            made = await send("Page.createIsolatedWorld", seconds, frameId=self.gateway.main_frame)
            world = self._world = made["executionContextId"]
            source = "\n".join([*map(script, _HELPERS), source])
        outcome = await send(
            "Runtime.evaluate",
            seconds,
            expression=source,
            contextId=world,
            returnByValue=True,
            awaitPromise=True,
        )
        if details := outcome.get("exceptionDetails"):
            text = details.get("exception", {}).get("description", "").partition("\n")[0]
            if "helpers is not defined" in text:
                raise Navigated("The page keeps replacing itself in the browser")
            raise RenderFailed(f"The browser could not do that: {text}")
        return outcome["result"].get("value")

    def _on_navigated(self, event: Event) -> None:
        frame = event["frame"]
        if frame["id"] == self.gateway.main_frame:
            self._world, self._frames = None, set()
            self._on_new_address({"frameId": frame["id"], "url": frame["url"]})
        elif frame.get("parentId") == self.gateway.main_frame:
            self._frames.add(frame["id"])

    def _on_new_address(self, event: Event) -> None:
        if event["frameId"] == self.gateway.main_frame and event["url"].startswith("http"):
            self.url = event["url"].partition("#")[0]

    def _on_loading(self, event: Event, is_loading: bool) -> None:
        if event["frameId"] == self.gateway.main_frame:
            (self._stopped_loading.clear if is_loading else self._stopped_loading.set)()

    def _on_dialog(self, _event: Event) -> None:
        """Count the dialogs, each of which Playwright dismisses."""
        self._dialogs += 1
        if self._dialogs > _MOST_DIALOGS:
            self.tools.end(RenderFailed("The page opens one dialog after another"))


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
