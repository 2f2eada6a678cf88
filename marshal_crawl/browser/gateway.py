"""Answer each request of a tab through the Session, which is the tab's only way to the network.

So the address guard, credentials, certificates, the proxy and the limits are the very ones that
hold outside the browser, on every hop of a redirect too.
"""

import asyncio
from base64 import b64decode
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from marshal_crawl.browser.devtools import DevTools, Event
from marshal_crawl.browser.errors import RenderFailed
from marshal_crawl.browser.responses import PartCache, page_reply_of, reply_of
from marshal_crawl.download.exchange import BrowserRequest
from marshal_crawl.download.session import Session
from marshal_crawl.errors import MarshalError
from marshal_crawl.model.fetch_result import FetchResult, Problem
from marshal_crawl.model.routes import without_route
from marshal_crawl.model.urls import WEB_SCHEMES, without_userinfo

_CACHED = frozenset({"Stylesheet", "Script", "Image", "Font"})
_BY_SCRIPTS = frozenset({"XHR", "Fetch"})
# A page that is told there is no content stays as it is, where a failure shows an error page.
_STAY = {"responseCode": 204}


@dataclass(frozen=True)
class Permissions:
    javascript: bool = True
    images: bool = True
    # Video, audio and what `embed` and `object` load.
    media: bool = True
    turns_pages: bool = False
    records: bool = False

    def loads(self, resource_type: str) -> bool:
        """Tell whether a page may load this type, as the DevTools protocol names it."""
        if resource_type == "Image":
            return self.images
        if resource_type in ("Media", "TextTrack"):
            return self.media
        # These report to the site or never end, and change nothing that we read.
        return resource_type not in ("Ping", "CSPViolationReport", "Prefetch", "EventSource")


class Gateway:
    def __init__(
        self, tools: DevTools, session: Session, allow: Permissions, cache: PartCache
    ) -> None:
        self.main_frame = ""
        # The first of the site's own parts that the page had to do without, and why.
        self.missing: FetchResult | None = None
        # The last URL of the site that a script or a click asked for in vain. Its reader resets it.
        self.failed_fetch: str | None = None
        self.requests = 0
        # What the page has been given, in order, if that is recorded.
        self.given: list[tuple[BrowserRequest, FetchResult]] | None = None
        self.quiet = asyncio.Event()
        self._tools = tools
        self._session = session
        self._allow = allow
        self._cache = cache
        self._page: FetchResult | None = None
        self._is_open = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._awaited: set[asyncio.Task[None]] = set()
        self.quiet.set()

    def expect(self, page: FetchResult) -> None:
        """Open the gateway when the tab asks for this page. Until then the last page is asking."""
        self._page, self.missing, self.failed_fetch = page, None, None
        self.given = [] if self._allow.records else None

    def shut(self) -> None:
        self._is_open = False
        for task in self._tasks:
            task.cancel()

    def stop_waiting(self) -> None:
        """Stop counting what is under way now, such as a long poll, against `quiet`."""
        self._awaited.clear()
        self.quiet.set()

    def on_request(self, event: Event) -> None:
        task = asyncio.create_task(self._serve(event))
        self.requests += 1
        self._tasks.add(task)
        self._awaited.add(task)
        self.quiet.clear()
        task.add_done_callback(self._on_served)

    def _on_served(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._awaited.discard(task)
        if not self._awaited:
            self.quiet.set()

    async def _serve(self, event: Event) -> None:
        request_id = event["requestId"]
        try:
            reply = await self._reply(event)
        except MarshalError as error:
            self._tools.end(RenderFailed(str(error)))
            return
        # The page may have withdrawn its request.
        with suppress(RenderFailed):
            if reply is not None:
                with suppress(RenderFailed):
                    await self._tools.send("Fetch.fulfillRequest", requestId=request_id, **reply)
                    return
            await self._tools.send("Fetch.failRequest", requestId=request_id, errorReason="Failed")

    async def _reply(self, event: Event) -> dict[str, Any] | None:
        kind = event["resourceType"]
        asked = _read_request(event, self.main_frame, self._allow)
        page = self._page
        if asked.is_page and page and unquote(asked.url) == unquote(without_route(page.url)):
            self._page, self._is_open = None, True
            return page_reply_of(page)
        refusal = _STAY if asked.is_document else None
        if not (self._is_open and asked.url.startswith(WEB_SCHEMES) and self._allow.loads(kind)):
            return refusal
        is_on_site = self._session.site.includes(asked.url)
        if asked.is_page and not is_on_site:
            return refusal
        if kind in _CACHED and asked.method == "GET":
            key = (asked.url, asked.headers.get("Origin"))
            answer = await self._cache.get(key, lambda: self._session.request_for_browser(asked))
        else:
            answer = await self._session.request_for_browser(asked)
        if is_on_site and (asked.may_linger or asked.is_page) and not answer.is_good:
            self.failed_fetch = asked.url
        if answer.problem is None:
            if self.given is not None:
                self.given.append((asked, answer))
            return reply_of(answer)
        if is_on_site or answer.problem is Problem.LIMIT:
            self.missing = self.missing or answer
        return refusal


def _read_request(event: Event, main_frame: str, allow: Permissions) -> BrowserRequest:
    request, kind = event["request"], event["resourceType"]
    entries = request.get("postDataEntries", [])
    body = b"".join(b64decode(entry.get("bytes", "")) for entry in entries)
    return BrowserRequest(
        without_userinfo(request["url"]),
        request["method"],
        request["headers"],
        body if body or request["method"] in ("POST", "PUT", "PATCH") else None,
        is_document=kind == "Document",
        is_page=kind == "Document" and event["frameId"] == main_frame,
        may_linger=kind in _BY_SCRIPTS,
        may_turn_page=allow.turns_pages,
    )
