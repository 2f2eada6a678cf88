"""Compose the headers of a request.

Credentials go to the site alone, and never from https to http. Without credentials, only the start
page's cookies hold for the whole run, so that no page depends on which others came before it.
"""

from base64 import b64encode
from collections.abc import Mapping

from marshal_crawl.download.compression import ACCEPTED
from marshal_crawl.download.cookies import Cookies
from marshal_crawl.download.visit import CURRENT, Visit
from marshal_crawl.model.accounts import account_of
from marshal_crawl.model.fetch_result import FetchResult, Header
from marshal_crawl.model.options import Options
from marshal_crawl.model.site import Site
from marshal_crawl.model.urls import origin_text

_FRAMING = {"accept-encoding", "connection", "content-length", "host", "transfer-encoding"}
_MOST_ORIGINS = 1024


class RequestHeaders:
    def __init__(self, site: Site, options: Options) -> None:
        self.cookies = Cookies()
        self._site = site
        self.keeps_all_cookies = account_of(options) is not None
        self._lines_by_origin: dict[str, list[bytes]] = {}
        self._is_secure = site.start_url.startswith("https:")
        self._common = [
            ("User-Agent", options.user_agent),
            ("Accept", "text/html,application/xhtml+xml,*/*;q=0.8"),
            ("Accept-Encoding", ACCEPTED),
        ]
        self._private = list(options.headers)
        if options.uses_basic_auth:
            token = b64encode(f"{options.username}:{options.password}".encode()).decode()
            self._private.append(("Authorization", f"Basic {token}"))
        replaced = {name.lower() for name, _ in self._private}
        kept = [header for header in self._common if header[0].lower() not in replaced]
        self._common_lines = _lines(self._common, "utf-8")
        self._home_lines = _lines(kept + self._private, "utf-8")

    def is_trusted(self, url: str) -> bool:
        """Tell whether this URL may be sent credentials."""
        return (url.startswith("https:") or not self._is_secure) and self._site.is_home(url)

    def private_for(self, url: str) -> list[Header]:
        """Return the credentials and `header` values that this URL may be sent."""
        return self._private if self._private and self.is_trusted(url) else []

    def lines_for(self, url: str, more: Mapping[str, str] | None = None) -> list[bytes]:
        visit = CURRENT.get()
        if visit is None and url != self._site.start_url:
            lines, cookies = self._lines_by_origin.get(origin_text(url)), self.cookies
            lines = lines or self._remembered_lines(url)
        else:
            visit = visit or Visit(url)
            lines, cookies = self._lines_in(visit, url), self.cookies_in(visit)
        if more:
            replaced = tuple(f"{name.lower()}:".encode() for name in more)
            lines = [line for line in lines if not line.lower().startswith(replaced)]
            lines += _lines(list(more.items()), "latin-1")
        if cookie := cookies.header_for(url):
            lines = _with_cookie(lines, cookie.encode("latin-1", errors="replace"))
        return lines

    def cookies_in(self, visit: Visit) -> Cookies:
        if self.shares(visit) or not visit.cookie_setters:
            return self.cookies
        cookies = Cookies(self.cookies)
        for answer in visit.cookie_setters:
            cookies.take_from(answer)
        return cookies

    def has_own_cookies(self, url: str) -> bool:
        """Tell whether the present visit sends other cookies than any other visit would."""
        visit = CURRENT.get()
        if visit is None or not visit.cookie_setters:
            return False
        return self.cookies_in(visit).header_for(url) != self.cookies.header_for(url)

    def lines_for_browser(self, url: str, given: Mapping[str, str]) -> list[bytes]:
        """Return a browser's own headers, its cookies among them, with our credentials."""
        private = self.private_for(url)
        dropped = _FRAMING | {name.lower() for name, _ in private} | {"cookie"}
        kept = [(name, value) for name, value in given.items() if name.lower() not in dropped]
        lines = _lines([*kept, ("Accept-Encoding", ACCEPTED), *private], "utf-8")
        cookie = next((value for name, value in given.items() if name.lower() == "cookie"), None)
        return _with_cookie(lines, cookie.encode(errors="replace")) if cookie else lines

    def learn_from(self, answer: FetchResult) -> None:
        if answer.header("set-cookie") is not None:
            visit = CURRENT.get() or Visit(answer.url)
            if self.shares(visit):
                self.cookies.take_from(answer)
            elif visit.url:
                visit.take_cookies(answer)
        if not self._is_secure and answer.is_redirect and self._site.is_home(answer.url):
            # A site that moves a URL to https is an https site from then on.
            self._is_secure = answer.header_url("location") == "https" + answer.url[len("http") :]
            self._lines_by_origin.clear()

    def shares(self, visit: Visit) -> bool:
        """Tell whether the cookies that this visit is given hold for the whole run."""
        return self.keeps_all_cookies or visit.is_start or visit.url == self._site.start_url

    def _remembered_lines(self, url: str) -> list[bytes]:
        if len(self._lines_by_origin) >= _MOST_ORIGINS:
            self._lines_by_origin.clear()
        lines = self._lines_by_origin[origin_text(url)] = self._lines_in(Visit(url), url)
        return lines

    def _lines_in(self, visit: Visit, url: str) -> list[bytes]:
        private = self.private_for(url)
        lines = self._home_lines if private else self._common_lines
        is_given = any(name.lower() == "referer" for name, _ in private)
        referer = None if is_given else self._referer(visit, url)
        return [*lines, f"Referer: {referer}".encode()] if referer else lines

    def _referer(self, visit: Visit, url: str) -> str | None:
        """Follow strict-origin-when-cross-origin. A page, which many lead to, gets the origin."""
        site, page = self._site, visit.referrer
        if page is None:
            if visit.is_start or visit.url == site.start_url:
                return None
            page = origin_text(url if site.is_home(url) else site.start_url) + "/"
        if origin_text(page) == origin_text(url):
            return page
        is_downgrade = page.startswith("https:") and not url.startswith("https:")
        return origin_text(page) + "/" if visit.tells_others and not is_downgrade else None


def _lines(headers: list[Header], encoding: str) -> list[bytes]:
    return [f"{name}: {value}".encode(encoding, errors="replace") for name, value in headers]


def _with_cookie(lines: list[bytes], cookie: bytes) -> list[bytes]:
    """Join the jar's cookies to those of `header`, since a request has one Cookie header only."""
    given = [line for line in lines if line.lower().startswith(b"cookie:")]
    values = [*(line.partition(b":")[2].strip() for line in given), cookie]
    return [*(line for line in lines if line not in given), b"Cookie: " + b"; ".join(values)]
