"""All that a harvest wants of a page in the browser, from one load."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from marshal_crawl.browser.browsing import Browsing
from marshal_crawl.browser.failures import BrowserLost, RenderFailed
from marshal_crawl.browser.printing import print_page
from marshal_crawl.browser.screenshot import take_screenshot
from marshal_crawl.browser.settling import settle
from marshal_crawl.browser.tab import Tab
from marshal_crawl.errors import BadInput
from marshal_crawl.model.answer import Answer, Problem
from marshal_crawl.model.options import Options


@dataclass(repr=False)
class Capture:
    url: str
    html: str | None = None
    screenshot: bytes | None = None
    pdf: bytes | None = None
    shortfalls: list[str] = field(default_factory=list)
    # What the reader should know, though the run has all that it may have.
    remark: str | None = None


async def capture(
    browsing: Browsing, answer: Answer, options: Options, columns: tuple[str, ...]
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
    shortfall = await settle(tab, options)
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
    if missing := tab.gateway.missing:
        note = f"Shown without {missing.url[:200]}: {missing.error}"
        if missing.problem is Problem.ROBOTS:
            result.remark = note
        else:
            result.shortfalls.append(note)
    return result


async def _arrange(tab: Tab, options: Options) -> tuple[float, int]:
    """Returns the window's left edge in the page, and the page's height."""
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
