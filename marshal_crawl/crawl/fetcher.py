"""Fetch a URL for a harvest or a theme: follow redirects, revalidate, and give up a dead host."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from time import monotonic

from marshal_crawl.download.redirects import follow
from marshal_crawl.download.sender import failed_last_time
from marshal_crawl.download.session import Session
from marshal_crawl.errors import NotStored
from marshal_crawl.model.fetch_result import FetchResult, Header, Problem, failure
from marshal_crawl.model.limits import KB, limit_exceeded, limits
from marshal_crawl.model.routes import route_of, without_route
from marshal_crawl.model.urls import origin_of

SKIPPED = "A skip rule matches it"
# Most limits count the requests of a minute.
_LONGEST_RATE_LIMIT = 120
# A 304 cannot change these, which are about one connection or say how the stored body is read.
_NOT_UPDATED = frozenset(
    {"connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"}
    | {f"content-{name}" for name in ("encoding", "length", "location", "range", "type")}
)
# These differ in every answer, and alone are no reason to store one again.
_EVER_NEW = frozenset({"date", "age", "set-cookie"})


@dataclass(slots=True)
class _Host:
    failures: int = 0
    served_url: str | None = None
    served_at: float = float("-inf")
    limit_lifted_at: float = 0
    given_up: FetchResult | None = None
    probing: asyncio.Lock = field(default_factory=asyncio.Lock)


class HostHealth:
    """Tell a host's trouble from that of some of its pages, by asking for a page that it served."""

    def __init__(self) -> None:
        # Gives more URLs of a host to try, before it is given up.
        self.samples: Callable[[str], list[str]] = lambda _: []
        self._hosts = defaultdict[str, _Host](_Host)

    def given_up(self, url: str) -> FetchResult | None:
        """Return the failure that stands for all further answers of this URL's host, if any."""
        return self._hosts[origin_of(url).server].given_up

    def presume_served(self, url: str) -> None:
        self._hosts[origin_of(url).server].served_url = url

    async def request(
        self, session: Session, url: str, headers: dict[str, str] | None = None
    ) -> FetchResult:
        """Ask for one URL, unless its host is given up, and wait out the host's rate limit."""
        name = origin_of(url).server
        host = self._hosts[name]
        if host.given_up:
            return replace(host.given_up, url=url)
        answer = await session.request(url, headers)
        for _ in range(session.options.retries if answer.status == 429 else 0):
            if answer.status != 429 or not await self._outwait_limit(session, host):
                break
            answer = await session.request(url, headers)
        is_long_wait = answer.problem is Problem.LONG_WAIT
        if is_long_wait and not (answer.status and failed_last_time.get()(url)):
            host.given_up = failure(url, Problem.LONG_WAIT, answer.cause)
        elif _is_served(answer):
            host.failures, host.served_at = 0, monotonic()
            # Not a large file, which would be fetched again for each probe.
            if not host.served_url or answer.body is None or answer.body.size < 1024 * KB:
                host.served_url = url
        elif answer.is_host_failure:
            host.failures += 1
            async with host.probing:
                if (is_long_wait or host.failures >= limits().host_failures) and not host.given_up:
                    await self._probe(session, name, answer)
        return answer

    async def _probe(self, session: Session, name: str, last: FetchResult) -> None:
        """Give the host up, unless it serves some other URL."""
        host = self._hosts[name]
        for url in dict.fromkeys(filter(None, [host.served_url, *self.samples(name)])):
            probe = await session.request(url)
            if _is_served(probe):
                host.failures, host.served_url = 0, url
                return
            if probe.problem is Problem.LONG_WAIT:
                host.given_up = failure(url, Problem.LONG_WAIT, probe.cause)
                return
        if host.failures >= limits().host_failures:
            cause = f"{name} failed too often in a row, last with: {last.cause}"
            error = limit_exceeded("host_failures", cause)
            host.given_up = failure(last.url, Problem.NO_ANSWER, error)

    async def _outwait_limit(self, session: Session, host: _Host) -> bool:
        """Return whether the whole host was refusing and has stopped. Its pace spaces probes."""
        refused_at, was_limited = monotonic(), False
        async with host.probing:
            while host.served_url and host.limit_lifted_at < refused_at:
                if monotonic() > host.served_at + _LONGEST_RATE_LIMIT:
                    break
                probe = await session.request(host.served_url)
                if probe.status != 429 or probe.problem:
                    if was_limited and _is_served(probe):
                        host.limit_lifted_at = host.served_at = monotonic()
                    break
                was_limited = True
        return host.limit_lifted_at > refused_at


def _is_served(answer: FetchResult) -> bool:
    return answer.status is not None and not answer.is_host_failure


class Fetcher:
    """A subclass knows the stored answers. Without one, nothing is revalidated."""

    def __init__(self, session: Session, health: HostHealth | None = None) -> None:
        self.session = session
        self.health = health or HostHealth()

    async def page(self, url: str, is_in_scope: Callable[[str], bool] | None = None) -> FetchResult:
        """Return the answer after the redirects that stay on the site and pass the skip rules.

        The server never hears of a route, which outlasts the redirects as it does in a browser.
        """
        if route := route_of(url):
            answer = await self.page(without_route(url), is_in_scope)
            return replace(answer, url=answer.url + route)

        async def hop(target: str) -> FetchResult:
            if target != url and self.session.rules.skip.found_in_url(target):
                return failure(target, Problem.NOT_FOLLOWED, SKIPPED)
            return await self._hop(target, target != url)

        return await follow(url, hop, is_in_scope or self.session.site.includes)

    async def file(self, url: str) -> FetchResult:
        """Return the answer for an asset or an attachment, wherever its redirects lead."""
        return await follow(url, lambda target: self._hop(target, target != url))

    def _stored(self, url: str) -> tuple[FetchResult, Callable[[], None]] | None:
        """Return the URL's last 200, and a function that completes it after a 304."""
        return None

    def _keeps_header(self, lower_case_name: str) -> bool:
        return True

    async def _hop(self, url: str, is_redirected: bool) -> FetchResult:
        """Ask only for what has changed. After a 304, return the stored answer with new times."""
        session, request = self.session, self.health.request
        found = None if session.options.fresh else self._stored(url)
        if not found or not (conditions := found[0].conditions):
            return await request(session, url)
        stored, load = found
        # A 304 need not set them again.
        if url == session.site.start_url and stored.header("set-cookie"):
            return await request(session, url)
        answer = await request(session, url, conditions)
        if answer.status != 304:
            return answer
        try:
            load()
        except NotStored:  # pruned while we asked
            return await request(session, url)
        if stored.body is None or stored.body.size > session.options.max_page_size * KB:
            return await request(session, url)
        if headers := self._updated_headers(stored, answer):
            stored = replace(stored, headers=headers, stored_as=None)
        stored.load_time, stored.fetched_at = answer.load_time, answer.fetched_at
        stored.sign_ins = answer.sign_ins
        session.learn_from(stored)
        return stored

    def _updated_headers(self, stored: FetchResult, answer: FetchResult) -> list[Header] | None:
        """Return the stored headers as a 304 updates them by RFC 9111, if it has any news."""
        names = {name.lower() for name, _ in answer.headers} - _NOT_UPDATED
        compared = filter(self._keeps_header, names - _EVER_NEW)
        if all(answer.header(name) == stored.header(name) for name in compared):
            return None
        kept = [header for header in stored.headers if header[0].lower() not in names]
        return kept + [header for header in answer.headers if header[0].lower() in names]
