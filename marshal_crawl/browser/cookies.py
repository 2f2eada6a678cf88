"""Keep a session's cookies and a browser context's alike, by passing on what each has changed."""

import asyncio
from collections.abc import Mapping
from typing import Any

from playwright.async_api import BrowserContext

from marshal_crawl.browser.devtools import DevTools
from marshal_crawl.browser.driver import Driver
from marshal_crawl.browser.errors import BrowserLost, RenderFailed
from marshal_crawl.download.cookies import Cookie, CookieKey, Cookies


class CookieBridge:
    def __init__(self, jar: Cookies, driver: Driver, context: BrowserContext) -> None:
        self._jar = jar
        self._driver = driver
        self._context = context
        # What the browser is known to hold, and what of that came from the session or went to it.
        self._in_browser: dict[CookieKey, str] = {}
        self._in_jar: dict[CookieKey, str] = {}
        self._lock = asyncio.Lock()

    async def to_browser(self, tools: DevTools) -> None:
        async with self._lock:
            now = {cookie.key: cookie for cookie in self._jar}
            for key in self._in_jar.keys() - now.keys():
                await tools.send("Network.deleteCookies", domain=key[0], path=key[1], name=key[2])
                self._in_browser.pop(key, None)
            for key, cookie in now.items():
                if self._in_jar.get(key) != cookie.value and await _set(tools, cookie):
                    self._in_browser[key] = cookie.value
            self._in_jar = {key: cookie.value for key, cookie in now.items()}

    async def from_browser(self, *, keeps: bool) -> None:
        """Take what a page has changed: to keep it, or else to undo it before the next page."""
        async with self._lock:
            cookies = map(_for_jar, await self._driver.call(self._context.cookies()))
            now = {cookie.key: cookie for cookie in cookies}
            jar = self._jar if keeps else Cookies()
            for key in self._in_browser.keys() - now.keys():
                jar.remove(key)
                self._in_jar.pop(key, None)
            for key, cookie in now.items():
                if self._in_browser.get(key) != cookie.value:
                    jar.add(cookie)
                    self._in_jar[key] = cookie.value
            self._in_browser = {key: cookie.value for key, cookie in now.items()}


async def _set(tools: DevTools, cookie: Cookie) -> bool:
    """Give Chromium a cookie, and return whether it took it."""
    fields: dict[str, Any] = {
        "url": f"{'https' if cookie.secure else 'http'}://{cookie.domain}/",
        "name": cookie.name,
        "value": cookie.value.encode("latin-1", errors="replace").decode(errors="replace"),
        "path": cookie.path,
        "secure": cookie.secure,
        "httpOnly": cookie.http_only,
    }
    if cookie.for_subdomains:
        fields["domain"] = f".{cookie.domain}"
    if cookie.expires:
        fields["expires"] = cookie.expires
    if cookie.same_site in ("Strict", "Lax", "None"):
        fields["sameSite"] = cookie.same_site
    try:
        return bool((await tools.send("Network.setCookie", **fields))["success"])
    except BrowserLost:
        raise
    except RenderFailed:
        return False


def _for_jar(cookie: Mapping[str, Any]) -> Cookie:
    return Cookie(
        cookie["name"],
        cookie["value"].encode().decode("latin-1"),
        cookie["domain"].removeprefix("."),
        cookie["path"],
        for_subdomains=cookie["domain"].startswith("."),
        secure=cookie["secure"],
        expires=cookie["expires"] if cookie["expires"] > 0 else None,
        http_only=cookie["httpOnly"],
    )
