"""A session's cookies."""

from collections.abc import Iterable
from http.client import HTTPResponse
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from typing import Self, cast
from urllib.request import Request

from marshal_crawl.model.fetch_result import FetchResult


class Cookies:
    def __init__(self, jar: CookieJar | None = None) -> None:
        # By default the standard library also sends a host's own cookies to its subdomains.
        policy = DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain)
        self.jar = CookieJar(policy) if jar is None else jar

    def header_for(self, url: str) -> str | None:
        if next(iter(self.jar), None) is None:
            return None
        request = Request(url)
        self.jar.add_cookie_header(request)
        return request.get_header("Cookie")

    def replace(self, cookies: Iterable[Cookie]) -> None:
        self.jar.clear()
        for cookie in cookies:
            self.jar.set_cookie(cookie)

    def take_from(self, answer: FetchResult) -> None:
        if answer.header("set-cookie") is not None:
            self.jar.extract_cookies(cast(HTTPResponse, _Headers(answer)), Request(answer.url))


class _Headers:
    """What http.cookiejar takes for a response."""

    def __init__(self, answer: FetchResult) -> None:
        self._headers = answer.headers

    def info(self) -> Self:
        return self

    def get_all(self, wanted: str, _default: object = None) -> list[str]:
        return [value for name, value in self._headers if name.lower() == wanted.lower()]
