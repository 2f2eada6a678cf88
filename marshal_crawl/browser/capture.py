"""Capture all that a harvest wants of a page in the browser, from one load."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic

from marshal_crawl.browser.errors import BrowserLost, RenderFailed
from marshal_crawl.browser.pdf import print_page
from marshal_crawl.browser.screenshot import take_screenshot
from marshal_crawl.browser.session import BrowserSession
from marshal_crawl.browser.tab import Tab
from marshal_crawl.download.exchange import BrowserRequest
from marshal_crawl.errors import BadInput
from marshal_crawl.model.fetch_result import FetchResult, Problem
from marshal_crawl.model.options import Options

_LATE_SECONDS = 10.0
_SCROLL_SECONDS = 20.0
_LOOK_SECONDS = 0.05


async def settle(tab: Tab, options: Options, *, is_drawn: bool) -> str | None:
    """Wait for the page, and return what fell short. It is worth reading all the same."""
    late = min(_LATE_SECONDS, options.timeout)
    if not await tab.wait_for_load(options.timeout):
        await tab.tools.send("Page.stopLoading")
        return _still_loading(options)
    await asyncio.sleep(options.capture_delay / 1000)
    is_quiet = await tab.wait_for_quiet(late)
    deadline, requests = monotonic() + options.timeout, tab.gateway.requests
    # Counted once, so that a page which grows without end has an end.
    woken, screens = await tab.call("wakeLazyParts")
    seconds, shortfall = min(_SCROLL_SECONDS, options.timeout / 2), None
    if screens and options.javascript:
        await tab.call("gather")
    is_cut = screens and not await tab.call("scrollThrough", screens, seconds * 1000)
    if (is_cut or (screens and is_drawn)) and await tab.call("recycles"):
        lack = "the capture lacks the others" if is_drawn else f"was not through in {seconds:g} s"
        shortfall = f"A list draws only the rows in sight, and {lack}"
    if is_quiet and not (woken or screens or tab.is_loading or tab.gateway.requests != requests):
        return None
    # What came into sight may fade in, or ask for more only now.
    await asyncio.sleep(options.capture_delay / 1000)
    await tab.wait_for_quiet(late)
    # The page may have gone on to another in the meantime.
    await tab.wait_for_load(max(deadline - monotonic(), 0))
    while (is_loading := await tab.call("isLoadingImages")) and monotonic() < deadline:
        await asyncio.sleep(_LOOK_SECONDS)
    await tab.call("backToTheStart")
    return _still_loading(options) if is_loading else shortfall


def _still_loading(options: Options) -> str:
    return f"The page was still loading in the browser after {options.timeout:g} s"


@dataclass(repr=False)
class Capture:
    url: str
    html: str | None = None
    screenshot: bytes | None = None
    pdf: bytes | None = None
    shortfalls: list[str] = field(default_factory=list)
    # What the reader should know, though the run has all that it may have.
    remark: str | None = None
    parts: list[tuple[BrowserRequest, FetchResult]] = field(default_factory=list)


async def capture(
    browsing: BrowserSession, answer: FetchResult, options: Options, columns: tuple[str, ...]
) -> Capture:
    result = Capture(answer.url)
    with _noting(result, "Not rendered", lost_too=True):
        result = await browsing.visit(answer, lambda tab: _read(tab, options, columns))
    if result.pdf:
        from marshal_crawl.browser.pdfa import make_archival

        printed, result.pdf = result.pdf, None
        with _noting(result, "No Pdfa"):
            result.pdf, shortfall = await asyncio.to_thread(make_archival, printed, result.url)
            result.shortfalls += filter(None, [shortfall])
    return result


async def _read(tab: Tab, options: Options, columns: tuple[str, ...]) -> Capture:
    shortfall = await settle(tab, options, is_drawn=bool(columns))
    result = Capture(tab.url, shortfalls=[shortfall] if shortfall else [])
    if options.javascript:
        result.html = await tab.html()
    left, height = await _arrange(tab, options) if columns else (0, 0)
    if "Image" in columns:
        with _noting(result, "No Image"):
            result.screenshot = await take_screenshot(tab, options, left, height)
    if "Pdfa" in columns:
        with _noting(result, "No Pdfa"):
            result.pdf, shortfall = await print_page(tab, options.paper)
            result.shortfalls += filter(None, [shortfall])
    result.parts = [*(tab.gateway.given or ())]
    if missing := tab.gateway.missing:
        note = f"Shown without {missing.url[:200]}: {missing.error}"
        if missing.problem is Problem.ROBOTS:
            result.remark = note
        else:
            result.shortfalls.append(note)
    return result


async def _arrange(tab: Tab, options: Options) -> tuple[float, int]:
    """Return the window's left edge in the page, and the page's height."""
    if await tab.measure_frames() and await tab.call("dissolveFrameset"):
        await asyncio.sleep(options.capture_delay / 1000)
        await tab.wait_for_load(options.timeout)
        await tab.wait_for_quiet(min(_LATE_SECONDS, options.timeout))
        await tab.measure_frames()
    area = await tab.call("arrange", options.hide, options.image_size_mode == "traverse")
    if area is None:
        raise BadInput(f"The option hide must be a CSS or XPath selector, not {options.hide!r}.")
    return area[0], int(area[1])


@contextmanager
def _noting(result: Capture, loss: str, lost_too: bool = False) -> Iterator[None]:
    try:
        yield
    except RenderFailed as error:
        if isinstance(error, BrowserLost) and not lost_too:
            raise
        result.shortfalls.append(f"{loss}: {error}")
