"""Pass each request of our spiders through Scrapy's downloader middlewares.

They stand above the session, so robots.txt and the address guard judge whatever they ask for.
"""

from base64 import b64decode
from collections.abc import Mapping
from contextvars import ContextVar
from functools import lru_cache
from http.client import responses
from typing import Any
from urllib.parse import quote

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadFailedError, DownloadTimeoutError, IgnoreRequest
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes

from marshal_crawl.download.compression import decompress
from marshal_crawl.download.exchange import TIMED_OUT
from marshal_crawl.download.session import Session
from marshal_crawl.errors import BadInput
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure
from marshal_crawl.model.limits import KB
from marshal_crawl.model.urls import origin_text, resolve
from marshal_crawl.project import components

# The request whose page this task is downloading, for its headers and meta.
PAGE_REQUEST = ContextVar[Request | None]("page_request", default=None)
IGNORED = "A downloader middleware ignored the request"
_MOST_REQUESTS = 100
# The session decodes bodies, so only it can say which encodings it takes.
_SESSIONS_OWN = ("Accept-Encoding", "Content-Length", "Proxy-Authorization")
_kind_for = lru_cache(256)(responsetypes.from_content_type)


class DownloaderMiddlewares:
    """Stands in for `Session.request`."""

    def __init__(self, crawler: Crawler) -> None:
        self.manager = None
        # The newest in use, for requests that a component makes by itself.
        self.session: Session | None = None
        self._via = lru_cache(256)(Session.via)
        settings = crawler.settings
        # The cache would keep a 304, and give it to a store that has no such page.
        self._revalidates = not settings.getbool("HTTPCACHE_ENABLED")
        if any(components(settings, f"DOWNLOADER_MIDDLEWARES{end}") for end in ("", "_BASE")):
            from scrapy.core.downloader.middleware import DownloaderMiddlewareManager

            self.manager = DownloaderMiddlewareManager.from_crawler(crawler)

    async def __call__(
        self,
        session: Session,
        url: str,
        headers: Mapping[str, str] | None,
        body: bytes | None,
        max_bytes: int | None,
    ) -> FetchResult:
        self.session, page, url = session, PAGE_REQUEST.get(), url.partition("#")[0]
        if self.manager is None and page and page.url == url and not (headers or body):
            return await self._send(session, page, max_bytes)
        request = page.replace(url=url) if page else Request(url, meta={"verbatim_url": True})
        if body is not None:
            request = request.replace(method="POST", body=body)
        if page and origin_text(page.url) != origin_text(url):
            request.cookies = {}
            for name in ("Authorization", "Cookie"):
                request.headers.pop(name, None)
        for name, value in (headers or {}).items():
            if self._revalidates or not name.startswith("If-"):
                request.headers[name] = value.encode("latin-1", "replace")
        if self.manager is None:
            return await self._send(session, request, max_bytes)
        sent: dict[Response | Exception, FetchResult] = {}

        async def download(request: Request) -> Response:
            answer = await self._send(session, request, max_bytes)
            result = error_for(answer) or response_for(answer, request)
            sent[result] = answer
            if isinstance(result, Exception):
                raise result
            return result

        for _ in range(_MOST_REQUESTS):
            try:
                result = await self.manager.download_async(download, request)
            except (IgnoreRequest, DownloadFailedError, DownloadTimeoutError) as error:
                return sent.get(error) or failure(url, Problem.NOT_FOLLOWED, IGNORED)
            if isinstance(result, Response):
                if page:
                    page.meta.update(request.meta)
                return sent.get(result) or _answer_for(result, session.options.max_page_size * KB)
            request = result
        return failure(url, Problem.LIMIT, "Downloader middlewares ask again without end")

    async def _send(self, session: Session, request: Request, max_bytes: int | None) -> FetchResult:
        if request.method not in ("GET", "POST"):
            raise BadInput(f"A {request.method} cannot be sent. Use a scrapy.Spider for it.")
        if proxy := _proxy_of(request):
            session = self._via(session, proxy)
        headers = {
            name.decode(): b", ".join(values).decode("latin-1")
            for name, values in request.headers.items()
            if values and name.decode() not in _SESSIONS_OWN
        }
        cookies: Any = request.cookies
        if not isinstance(cookies, dict):
            cookies = {each["name"]: each["value"] for each in cookies}
        if cookies:
            headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in cookies.items())
        url = resolve(request.url, request.url) or request.url
        body = request.body if request.method == "POST" else None
        return await session.request_below_middlewares(url, headers, body, max_bytes)


def response_for(answer: FetchResult, request: Request) -> Response:
    """Return the answer as Scrapy's kind of response for its type. Its body is decompressed."""
    headers = [
        (name, value.encode("latin-1", "replace"))
        for name, value in answer.headers
        if name.lower() != "content-encoding"
    ]
    body = answer.body.read() if answer.body else b""
    kind = _kind_for(answer.header("content-type") or "")
    if kind is Response:
        kind = responsetypes.from_args(Headers(headers), answer.url, body=body)
    protocol = answer.protocol and f"HTTP/{answer.protocol}"
    return kind(answer.url, answer.status or 0, headers, body, request=request, protocol=protocol)


def error_for(answer: FetchResult) -> Exception | None:
    """Return what Scrapy would raise in place of this answer, if it is no whole response."""
    if answer.status is not None and answer.body is not None:
        return None
    if answer.problem is not Problem.NO_ANSWER:
        return IgnoreRequest(answer.cause)
    is_timeout = answer.cause.startswith(TIMED_OUT)
    return (DownloadTimeoutError if is_timeout else DownloadFailedError)(answer.cause)


def _answer_for(response: Response, max_bytes: int) -> FetchResult:
    headers = [
        (name.decode("latin-1"), value.decode("latin-1"))
        for name, values in response.headers.items()
        for value in values
    ]
    url = resolve(response.url, response.url) or response.url
    protocol = (response.protocol or "HTTP/1.1").removeprefix("HTTP/")
    answer = FetchResult(url, response.status, responses.get(response.status), protocol, headers)
    # A cache that another spider has filled holds bodies as they were sent.
    encoding = answer.header("content-encoding") or ""
    answer.body, answer.load_time = decompress(Body(response.body), encoding, max_bytes), 0
    return answer


def _proxy_of(request: Request) -> str | None:
    """Return the proxy with its credentials, which as a header would reach the site."""
    proxy: str | None = request.meta.get("proxy")
    kind, _, token = (request.headers.get("Proxy-Authorization") or b"").partition(b" ")
    if not proxy or "@" in proxy or kind.lower() != b"basic":
        return proxy
    scheme, _, server = proxy.rpartition("://")
    return f"{scheme or 'http'}://{quote(b64decode(token), safe=':')}@{server}"
