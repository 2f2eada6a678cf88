"""The headers of a request. Credentials go to the site alone, and never from https to http."""

from base64 import b64encode
from collections.abc import Mapping

from marshal_crawl.download.compression import ACCEPTED
from marshal_crawl.download.cookies import Cookies
from marshal_crawl.model.fetch_result import FetchResult, Header
from marshal_crawl.model.options import Options
from marshal_crawl.model.site import Site

_FRAMING = {"accept-encoding", "connection", "content-length", "host", "transfer-encoding"}


class RequestHeaders:
    def __init__(self, site: Site, options: Options) -> None:
        self.cookies = Cookies()
        self._site = site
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

    def private_for(self, url: str) -> list[Header]:
        """The credentials and `header` values that this URL may be sent."""
        if not self._private or (self._is_secure and not url.startswith("https:")):
            return []
        return self._private if self._site.is_home(url) else []

    def lines_for(self, url: str, more: Mapping[str, str] | None = None) -> list[bytes]:
        lines = self._home_lines if self.private_for(url) else self._common_lines
        if more:
            replaced = tuple(f"{name.lower()}:".encode() for name in more)
            lines = [line for line in lines if not line.lower().startswith(replaced)]
            lines += _lines(list(more.items()), "latin-1")
        if cookie := self.cookies.header_for(url):
            lines = _with_cookie(lines, cookie.encode("latin-1", errors="replace"))
        return lines

    def lines_for_browser(self, url: str, given: Mapping[str, str]) -> list[bytes]:
        """A browser's own headers, its cookies among them, with this session's credentials."""
        private = self.private_for(url)
        dropped = _FRAMING | {name.lower() for name, _ in private} | {"cookie"}
        kept = [(name, value) for name, value in given.items() if name.lower() not in dropped]
        lines = _lines([*kept, ("Accept-Encoding", ACCEPTED), *private], "utf-8")
        cookie = next((value for name, value in given.items() if name.lower() == "cookie"), None)
        return _with_cookie(lines, cookie.encode(errors="replace")) if cookie else lines

    def learn_from(self, answer: FetchResult) -> None:
        self.cookies.take_from(answer)
        if not self._is_secure and answer.is_redirect and self._site.is_home(answer.url):
            # A site that moves a URL to https is an https site from then on.
            self._is_secure = answer.header_url("location") == "https" + answer.url[len("http") :]


def _lines(headers: list[Header], encoding: str) -> list[bytes]:
    return [f"{name}: {value}".encode(encoding, errors="replace") for name, value in headers]


def _with_cookie(lines: list[bytes], cookie: bytes) -> list[bytes]:
    """A request may have one Cookie header only, so the jar's cookies join those of `header`."""
    given = [line for line in lines if line.lower().startswith(b"cookie:")]
    values = [*(line.partition(b":")[2].strip() for line in given), cookie]
    return [*(line for line in lines if line not in given), b"Cookie: " + b"; ".join(values)]
