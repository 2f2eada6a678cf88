"""Keeps a session's cookies and a browser context's alike, by passing on what each has changed."""

import asyncio
from collections.abc import Mapping
from http.cookiejar import Cookie, CookieJar
from typing import Any

from playwright.async_api import BrowserContext

from marshal_crawl.browser.devtools import DevTools
from marshal_crawl.browser.driver import Driver
from marshal_crawl.browser.errors import BrowserLost, RenderFailed

# The domain as Chromium spells it (with a leading dot for a whole domain), the path and the name.
_Key = tuple[str, str, str]


class CookieBridge:
    def __init__(self, jar: CookieJar, driver: Driver, context: BrowserContext) -> None:
        self._jar = jar
        self._driver = driver
        self._context = context
        self._in_jar: dict[_Key, str | None] = {}
        self._in_browser: dict[_Key, str] = {}
        self._lock = asyncio.Lock()

    async def to_browser(self, tools: DevTools) -> None:
        async with self._lock:
            now = {_key(cookie): cookie for cookie in self._jar}
            for domain, path, name in self._in_jar.keys() - now.keys():
                await tools.send("Network.deleteCookies", name=name, domain=domain, path=path)
            for key, cookie in now.items():
                is_new = key not in self._in_jar or self._in_jar[key] != cookie.value
                if is_new and await _set(tools, cookie):
                    self._in_browser[key] = _as_text(cookie.value)
            self._in_jar = {key: cookie.value for key, cookie in now.items()}

    async def from_browser(self) -> None:
        async with self._lock:
            cookies = await self._driver.call(self._context.cookies())
            now = {(each["domain"], each["path"], each["name"]): each for each in cookies}
            in_jar = {_key(cookie): cookie for cookie in self._jar}
            gone = self._in_browser.keys() - now.keys()
            changed = [key for key in now if self._in_browser.get(key) != now[key]["value"]]
            for key in {*gone, *changed} & in_jar.keys():
                self._jar.clear(in_jar[key].domain, in_jar[key].path, in_jar[key].name)
                self._in_jar.pop(key, None)
            for key in changed:
                self._jar.set_cookie(cookie := _for_jar(now[key]))
                self._in_jar[key] = cookie.value
            self._in_browser = {key: each["value"] for key, each in now.items()}


def _key(cookie: Cookie) -> _Key:
    # The standard library files the cookies of a host with no dot, such as localhost, under .local.
    bare = cookie.domain.removesuffix(".local")
    return (cookie.domain if "." in bare.lstrip(".") else bare), cookie.path, cookie.name


def _as_text(value: str | None) -> str:
    return (value or "").encode("latin-1", errors="replace").decode(errors="replace")


async def _set(tools: DevTools, cookie: Cookie) -> bool:
    """Returns whether Chromium took it."""
    domain, path, name = _key(cookie)
    attributes = {key.lower(): value for key, value in vars(cookie)["_rest"].items()}
    fields: dict[str, Any] = {
        "url": f"{'https' if cookie.secure else 'http'}://{domain.lstrip('.')}/",
        "name": name,
        "value": _as_text(cookie.value),
        "path": path,
        "secure": cookie.secure,
        "httpOnly": "httponly" in attributes,
    }
    if domain.startswith("."):
        fields["domain"] = domain
    if cookie.expires:
        fields["expires"] = cookie.expires
    if (same_site := (attributes.get("samesite") or "").title()) in ("Strict", "Lax", "None"):
        fields["sameSite"] = same_site
    try:
        return bool((await tools.send("Network.setCookie", **fields))["success"])
    except BrowserLost:
        raise
    except RenderFailed:
        return False


def _for_jar(cookie: Mapping[str, Any]) -> Cookie:
    domain = cookie["domain"]
    is_wide = domain.startswith(".")
    expires = int(cookie["expires"]) if cookie["expires"] > 0 else None
    return Cookie(
        version=0,
        name=cookie["name"],
        value=cookie["value"].encode().decode("latin-1"),
        port=None,
        port_specified=False,
        domain=domain if "." in domain else f"{domain}.local",
        domain_specified=is_wide,
        domain_initial_dot=is_wide,
        path=cookie["path"],
        path_specified=True,
        secure=cookie["secure"],
        expires=expires,
        discard=expires is None,
        comment=None,
        comment_url=None,
        rest={"HttpOnly": ""} if cookie["httpOnly"] else {},
    )
