"""One run's way to the network. Every request passes the same guards, in the same order."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

from marshal_crawl.download import robots
from marshal_crawl.download.addresses import Reach, reach_of
from marshal_crawl.download.exchange import TIMED_OUT, BrowserRequest, Exchange
from marshal_crawl.download.headers import RequestHeaders
from marshal_crawl.download.hosts import Host, WaitTooLong
from marshal_crawl.download.network import Network
from marshal_crawl.download.proxies import pinned, proxy_for
from marshal_crawl.download.redirects import follow
from marshal_crawl.download.shared import SharedResults
from marshal_crawl.model.accounts import Refusals, account_of
from marshal_crawl.model.answer import Answer, Problem, failure
from marshal_crawl.model.limits import KB, MB, limits, past
from marshal_crawl.model.options import Options
from marshal_crawl.model.rules import Rules
from marshal_crawl.model.site import Site
from marshal_crawl.model.times import now_ms, parse_http_date
from marshal_crawl.model.urls import WEB_SCHEMES, Origin, origin_of, origin_text

if TYPE_CHECKING:
    from marshal_crawl.download.signin.keeper import Keeper

PUBLIC_DELAY = 0.1
_UNSAFE = "The URL may sign out, delete or unsubscribe; safe_link_with_matching_url allows it"
_RETRIED_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 522, 524})
_FIRST_RETRY_PAUSE, _LONGEST_RETRY_PAUSE = 0.1, 5.0
_ROBOTS_SECONDS = 24 * 3600
_ROBOTS_BYTES = 16 * MB
_LONG_POLL_SECONDS = 2.0
_Asked = Mapping[str, str] | BrowserRequest | None


@dataclass(frozen=True, repr=False)
class Route:
    """How a session reaches an origin, or why it may not."""

    addresses: tuple[str, ...] = ()
    proxy: str = ""
    delay: float = 0
    problem: Problem | None = None
    error: str = ""


class Session:
    def __init__(
        self,
        network: Network,
        site: Site,
        options: Options,
        remote_reach: Reach | None = None,
        refusals: Refusals | None = None,
    ) -> None:
        """`remote_reach` bounds what a remote caller may name, as its site or as its proxy."""
        self.network = network
        self.site = site
        self.options = options
        self.headers = RequestHeaders(site, options)
        # How many have ended, in any way: the sign that a run is not stuck.
        self.attempts = 0
        self._connections = asyncio.Semaphore(options.max_concurrent_connections)
        self._reach: Reach | None = None
        self._remote_reach = remote_reach
        self._routes = SharedResults[Route](lambda route: 0 if route.problem else 60)
        self._robots = SharedResults[robots.Robots](
            lambda found: 0 if found.unreachable else _ROBOTS_SECONDS
        )
        self.rules = Rules(options)
        self._has_account = account_of(options) is not None
        self._keeper: Keeper | None = None
        if options.login or options.cookies:
            from marshal_crawl.download.signin import keeper

            refusals = refusals or Refusals()
            self._keeper = keeper.Keeper(network, site, options, self._send, refusals)
            self.headers.cookies = self._keeper.identity.cookies

    async def get(self, url: str, *, stay_on_site: bool = False) -> Answer:
        """The answer after redirects."""
        return await follow(url, self.request, self.site.includes if stay_on_site else None)

    async def request(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        max_bytes: int | None = None,
    ) -> Answer:
        """One URL, with no redirect followed. A body makes it a POST, which is never retried."""
        delay = await self._admit(url)
        if isinstance(delay, Answer):
            return delay
        exchange = self._exchange(url, max_bytes or self.options.max_page_size * KB, body)
        if self._keeper and self.site.includes(url):
            if body is None:
                return await self._keeper.fetch(partial(self._attempts, exchange, delay, headers))
            await self._keeper.ensure()
        return await self._attempts(exchange, delay, headers)

    def is_unsafe(self, url: str) -> bool:
        """Whether asking for it with our credentials may sign out, delete or unsubscribe."""
        if not self._has_account or url == self.site.start_url or not self.site.includes(url):
            return False
        return self.rules.is_unsafe(url)

    async def _send(
        self, url: str, headers: Mapping[str, str] | None, body: bytes | None
    ) -> Answer:
        """For signing in, which the user asked for whatever robots.txt says."""
        exchange = self._exchange(url, self.options.max_page_size * KB, body)
        return await self._attempts(exchange, 0, headers)

    async def request_for_browser(self, asked: BrowserRequest) -> Answer:
        """One URL that a page in the browser asks for. Only a GET is retried."""
        url = asked.url
        # Fonts and libraries on other hosts are loaded as for any visitor of the page.
        delay = await self._admit(url, asked.is_document or self.site.includes(url))
        if isinstance(delay, Answer):
            return delay
        exchange = self._exchange(url, self.options.max_page_size * KB, asked.body)
        exchange.method = None if asked.method == "GET" else asked.method
        keeper = self._keeper
        if keeper is None or exchange.method or not self.site.includes(url):
            return await self._attempts(exchange, delay, asked)
        return await keeper.fetch_for_browser(asked, partial(self._attempts, exchange, delay))

    async def _admit(self, url: str, heeds_robots: bool = True) -> Answer | float:
        """The refusal, or else the delay that robots.txt asks for."""
        if not url.startswith(WEB_SCHEMES):
            return failure(url, Problem.REFUSED, "Only http and https URLs are fetched")
        if len(url) > limits().url_bytes:
            return failure(url, Problem.LIMIT, past("url_bytes", "The URL is too long"))
        if self.is_unsafe(url):
            return failure(url, Problem.NOT_FOLLOWED, _UNSAFE)
        if self.options.ignore_robot_exclusion or not heeds_robots:
            return 0.0
        rules = await self.robots_for(url)
        if refusal := rules.refusal(url, self.options.user_agent):
            # A host that we cannot or may not reach is the better explanation.
            route = await self.route(origin_of(url)) if rules.unreachable else Route()
            return failure(url, route.problem, route.error) if route.problem else refusal
        return rules.delay(self.options.user_agent)

    async def route(self, origin: Origin) -> Route:
        """The address guard."""
        return await self._routes.get(origin, lambda: self._find_route(origin))

    async def robots_for(self, url: str) -> robots.Robots:
        origin = origin_text(url)
        return await self._robots.get(origin, lambda: self._shared_robots(origin))

    async def _shared_robots(self, origin: str) -> robots.Robots:
        url = f"{origin}/robots.txt"

        async def download() -> robots.Robots:
            answer = await follow(
                url,
                lambda hop: self._attempts(self._exchange(hop, _ROBOTS_BYTES), 0),
                most=robots.REDIRECTS,
            )
            return robots.read_robots(answer)

        options = self.options
        proxy = options.proxy and (options.proxy, self._remote_reach)
        asker = (await self._own_reach(), proxy, options.user_agent)
        return await self.network.robots.get((url, asker, *self.headers.private_for(url)), download)

    async def _own_reach(self) -> Reach:
        """Settled once, so that a name which later points inwards gains nothing."""
        if self._reach is None:
            start = origin_of(self.site.start_url)
            addresses = await self.network.addresses(start.host)
            if not addresses and not proxy_for(start, self.options.proxy):
                return Reach.PUBLIC
            reach = min(map(reach_of, addresses), default=Reach.PUBLIC)
            self._reach = reach if self._remote_reach is None else min(reach, self._remote_reach)
        return self._reach

    async def _find_route(self, origin: Origin) -> Route:
        own_reach = await self._own_reach()
        proxy = proxy_for(origin, self.options.proxy)
        found = await self.network.addresses(origin.host)
        allowed = tuple(address for address in found if reach_of(address) <= own_reach)
        # A proxy picks among the addresses itself, so all of them must pass.
        if found and (not allowed or (proxy and len(allowed) < len(found))):
            error = f"{origin.host} is at a private address, which this site may not lead to"
            return Route(problem=Problem.REFUSED, error=error)
        if not found and not proxy:
            return Route(
                problem=Problem.NO_ANSWER, error=f"The name {origin.host} does not resolve"
            )
        if self.options.proxy and self._remote_reach is not None:
            proxy = await pinned(proxy, self.network.addresses, self._remote_reach)
            if not proxy:
                error = "The proxy does not resolve, or is at a private address closed to requests"
                return Route(problem=Problem.REFUSED, error=error)
        if self.options.delay is not None:
            delay = self.options.delay / 1000
        else:
            delay = 0 if allowed and min(map(reach_of, allowed)) > Reach.PUBLIC else PUBLIC_DELAY
        return Route(() if proxy else allowed, proxy, delay)

    def _exchange(self, url: str, max_bytes: int, body: bytes | None = None) -> Exchange:
        return Exchange(url, [], (), "", self.options.timeout, max_bytes, body)

    async def _attempts(self, exchange: Exchange, delay: float, headers: _Asked = None) -> Answer:
        retries = self.options.retries if exchange.body is None and not exchange.method else 0
        for attempt in range(retries):
            answer = await self._attempt(exchange, delay, headers)
            if answer.problem is not Problem.NO_ANSWER and answer.status not in _RETRIED_STATUSES:
                return answer
            await asyncio.sleep(min(_FIRST_RETRY_PAUSE * 2**attempt, _LONGEST_RETRY_PAUSE))
        return await self._attempt(exchange, delay, headers)

    async def _attempt(self, exchange: Exchange, delay: float, headers: _Asked) -> Answer:
        origin = origin_of(exchange.url)
        route = await self.route(origin)
        if route.problem:
            return failure(exchange.url, route.problem, route.error)
        host = self.network.host(origin)
        connections = self.options.connections_per_host
        try:
            if isinstance(headers, BrowserRequest) and not headers.is_page:
                began = await host.enter_unpaced(connections)
            else:
                began = await host.enter(connections, max(delay, route.delay))
        except WaitTooLong as wait:
            return _long_wait(exchange.url, wait.seconds)
        if isinstance(headers, BrowserRequest):
            return await self._send_for_browser(exchange, headers, route, host, began)
        try:
            async with self._connections:
                exchange.addresses, exchange.proxy = route.addresses, route.proxy
                exchange.headers = self.headers.lines_for(exchange.url, headers)
                answer = await self.network.send(exchange, self._reach or Reach.PUBLIC)
            self.headers.learn_from(answer)
            return _heed(answer, host, began)
        finally:
            host.leave()
            self.attempts += 1

    async def _send_for_browser(
        self, exchange: Exchange, asked: BrowserRequest, route: Route, host: Host, began: float
    ) -> Answer:
        exchange.addresses, exchange.proxy = route.addresses, route.proxy
        exchange.headers = self.headers.lines_for_browser(exchange.url, asked.headers)
        # A script's long poll gives up its turn, or a few of them would shut out all else.
        leave = cache(host.leave)
        seconds = _LONG_POLL_SECONDS if asked.may_linger else exchange.timeout
        timer = asyncio.get_running_loop().call_later(seconds, leave)
        try:
            answer = await self.network.send(exchange, self._reach or Reach.PUBLIC)
            return _heed(answer, host, began)
        finally:
            timer.cancel()
            leave()


def _heed(answer: Answer, host: Host, began: float) -> Answer:
    """Let an answer set the host's pace."""
    if answer.status in (429, 503):
        host.slow_down(began)
        seconds = _retry_after(answer)
        host.close_for(seconds)
        if seconds > limits().wait_seconds:
            return _long_wait(answer.url, seconds)
    elif answer.error and answer.error.startswith(TIMED_OUT):
        host.slow_down(began)
    elif answer.status is not None:
        host.recover()
    return answer


def _retry_after(answer: Answer) -> float:
    value = answer.header("retry-after") or ""
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    until = parse_http_date(value)
    # The server's own clock, where it shows it, since ours may differ.
    now = parse_http_date(answer.header("date") or "") or now_ms()
    return 0 if until is None else (until - now) / 1000


def _long_wait(url: str, seconds: float) -> Answer:
    demand = f"{origin_of(url).server} demands a wait of {seconds:,.0f} s"
    return failure(url, Problem.LONG_WAIT, past("wait_seconds", demand))
