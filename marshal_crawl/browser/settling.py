"""Waiting until a page shows all that a visitor would see."""

import asyncio
from time import monotonic

from marshal_crawl.browser.tab import Tab
from marshal_crawl.model.options import Options

_LATE_SECONDS = 10.0
_SCROLL_SECONDS = 20.0
_LOOK_SECONDS = 0.05


async def settle(tab: Tab, options: Options) -> str | None:
    """Returns what fell short. The page is then worth reading all the same."""
    late = min(_LATE_SECONDS, options.timeout)
    if not await tab.wait_for_load(options.timeout):
        await tab.tools.send("Page.stopLoading")
        return _still_loading(options)
    await asyncio.sleep(options.capture_delay / 1000)
    is_quiet = await tab.wait_for_quiet(late)
    deadline, requests = monotonic() + options.timeout, tab.gateway.requests
    # Counted once, so that a page which grows without end has an end.
    woken, screens = await tab.call("wakeLazyParts")
    if screens:
        await tab.call("scrollThrough", screens, min(_SCROLL_SECONDS, options.timeout / 2) * 1000)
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
    return _still_loading(options) if is_loading else None


def _still_loading(options: Options) -> str:
    return f"The page was still loading in the browser after {options.timeout:g} s"
