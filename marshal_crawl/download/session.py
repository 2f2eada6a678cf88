"""Give a run its way to the network, on which every request passes the same guards."""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from marshal_crawl.download import robots
from marshal_crawl.download.address_guard import AddressGuard, Route
from marshal_crawl.download.addresses import Reach
from marshal_crawl.download.cache import SharedResults
from marshal_crawl.download.exchange import BrowserRequest, Exchange
from marshal_crawl.download.headers import RequestHeaders
from marshal_crawl.download.network import Network
from marshal_crawl.download.redirects import follow
from marshal_crawl.download.sender import RequestSender
from marshal_crawl.download.visit import CURRENT, Visit, visiting
from marshal_crawl.model.accounts import Refusals, account_of
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure, without_challenge
from marshal_crawl.model.limits import KB, MB, limit_exceeded, limits
from marshal_crawl.model.options import Options
from marshal_crawl.model.rules import Rules
from marshal_crawl.model.site import Site
from marshal_crawl.model.url_secrets import UrlSecrets, has_secrets
from marshal_crawl.model.urls import WEB_SCHEMES, origin_of, origin_text

if TYPE_CHECKING:
    from marshal_crawl.download.read_only import ReadOnlyGuard
    from marshal_crawl.download.signin.keeper import SignInKeeper

_UNSAFE = "The request may sign out or change the site; safe_link_with_matching_url allows it"
_ROBOTS_SECONDS = 24 * 3600
_ROBOTS_BYTES = 16 * MB
# Set by a spider whose requests pass through Scrapy's downloader middlewares.
MIDDLEWARES = ContextVar[Callable[..., Awaitable[FetchResult]] | None]("middlewares", default=None)


class Session:
    def __init__(
        self,
        network: Network,
        site: Site,
        options: Options,
        remote_reach: Reach | None = None,
        refusals: Refusals | None = None,
    ) -> None:
        """Set up a run's session.

        `remote_reach` bounds what a remote caller may name, as its site or as its proxy.
        """
        self.network = network
        self.site = site
        self.options = options
        self.headers = RequestHeaders(site, options)
        self._remote_reach = remote_reach
        self._refusals = refusals
        self._routes = AddressGuard(network, site, options, remote_reach)
        self._sender = RequestSender(network, options, self._routes, self.headers)
        self._robots = SharedResults[robots.Robots](
            lambda found: 0 if found.unreachable else _ROBOTS_SECONDS
        )
        self._secrets = UrlSecrets(site.start_url) if has_secrets(site.start_url) else None
        self.rules = Rules(options)
        self._read_only: ReadOnlyGuard | None = None
        if account_of(options) is not None:
            from marshal_crawl.download import read_only

            self._read_only = read_only.ReadOnlyGuard(network, site, self.rules)
        self._keeper: SignInKeeper | None = None
        if options.login or options.cookies:
            from marshal_crawl.download.signin import keeper

            refusals = refusals or Refusals()
            self._keeper = keeper.SignInKeeper(network, site, options, self._send, refusals)
            self.headers.cookies = self._keeper.identity.cookies

    @property
    def attempts(self) -> int:
        """Count those that have ended, in any way: the sign that a run is not stuck."""
        return self._sender.attempts

    def via(self, proxy: str) -> "Session":
        """Return a session with the same guards and cookies that goes through this proxy."""
        options = replace(self.options, proxy=proxy)
        other = Session(self.network, self.site, options, self._remote_reach, self._refusals)
        other.headers.cookies = self.headers.cookies
        other.headers.keeps_all_cookies = self.headers.keeps_all_cookies
        return other

    async def get(self, url: str, *, stay_on_site: bool = False) -> FetchResult:
        """Return the answer after redirects."""
        return await follow(url, self.request, self.site.includes if stay_on_site else None)

    async def request(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        max_bytes: int | None = None,
    ) -> FetchResult:
        """Ask for one URL, following no redirect. A body makes it a POST, never retried."""
        if through := MIDDLEWARES.get():
            return await through(self, url, headers, body, max_bytes)
        return await self.request_below_middlewares(url, headers, body, max_bytes)

    async def request_below_middlewares(
        self, url: str, headers: Mapping[str, str] | None, body: bytes | None, max_bytes: int | None
    ) -> FetchResult:
        delay = await self._admit(url)
        if isinstance(delay, FetchResult):
            return delay
        exchange = self._exchange(url, max_bytes or self.options.max_page_size * KB, body)
        keeper = self._keeper if self._keeper and self.site.includes(url) else None
        if keeper and body is None:
            answer = await keeper.fetch(partial(self._sender.send, exchange, delay, headers))
        else:
            if keeper:
                await keeper.ensure()
            answer = await self._sender.send(exchange, delay, headers)
        if self._read_only:
            self._read_only.learn_from(answer)
        visit = CURRENT.get() if answer.status == 403 and body is None else None
        if visit and (other := visit.second_try(is_on_site=self.site.includes(url))):
            with visiting(other):
                answer = await self._sender.send(exchange, delay, headers)
        return without_challenge(answer)

    def is_unsafe(self, url: str) -> bool:
        """Tell whether asking for it with our credentials may act on the site."""
        return self._read_only is not None and self._read_only.refuses(url)

    def unsafe_among(self, links: list[str], page_url: str, utf8: Body) -> set[str]:
        """Return those of a page's links that may act, by all that the page shows."""
        guard = self._read_only
        return guard.refused_among(links, page_url, utf8.read()) if guard and links else set()

    def learn_from(self, page: FetchResult) -> None:
        """Take note of the actions on a page that came from the store, after a 304."""
        if self._read_only:
            self._read_only.learn_from(page)

    async def _send(
        self, url: str, headers: Mapping[str, str] | None, body: bytes | None
    ) -> FetchResult:
        """Send a request of the sign-in, which the user asked for whatever robots.txt says."""
        exchange = self._exchange(url, self.options.max_page_size * KB, body)
        return await self._sender.send(exchange, 0, headers)

    async def request_for_browser(self, asked: BrowserRequest) -> FetchResult:
        """Fetch one URL that a page in the browser asks for. Only a GET is retried."""
        url = asked.url
        if self._read_only and self._read_only.refuses_method(asked):
            return failure(url, Problem.NOT_FOLLOWED, _UNSAFE)
        # Fonts and libraries on other hosts are loaded as for any visitor of the page.
        delay = await self._admit(url, asked.is_document or self.site.includes(url))
        if isinstance(delay, FetchResult):
            return delay
        exchange = self._exchange(url, self.options.max_page_size * KB, asked.body)
        exchange.method = None if asked.method == "GET" else asked.method
        keeper = self._keeper
        if keeper is None or exchange.method or not self.site.includes(url):
            return await self._sender.send(exchange, delay, asked)
        return await keeper.fetch_for_browser(asked, partial(self._sender.send, exchange, delay))

    async def _admit(self, url: str, heeds_robots: bool = True) -> FetchResult | float:
        """Return the refusal, or else the delay that robots.txt asks for."""
        if not url.startswith(WEB_SCHEMES):
            return failure(url, Problem.REFUSED, "Only http and https URLs are fetched")
        if len(url) > limits().url_bytes:
            return failure(url, Problem.LIMIT, limit_exceeded("url_bytes", "The URL is too long"))
        if self._read_only and self._read_only.refuses(url):
            return failure(url, Problem.NOT_FOLLOWED, _UNSAFE)
        if self.options.ignore_robot_exclusion or not heeds_robots:
            return 0.0
        rules = await self.robots_for(url)
        if refusal := rules.refusal(url, self.options.user_agent):
            # A host that we cannot or may not reach is the better explanation.
            route = await self._routes.to(origin_of(url)) if rules.unreachable else Route()
            return failure(url, route.problem, route.error) if route.problem else refusal
        return rules.delay(self.options.user_agent)

    async def robots_for(self, url: str) -> robots.Robots:
        origin = origin_text(url)
        return await self._robots.get(origin, lambda: self._shared_robots(origin))

    async def _shared_robots(self, origin: str) -> robots.Robots:
        url = f"{origin}/robots.txt"

        async def download() -> robots.Robots:
            with visiting(Visit(url, is_start=True)):
                answer = await follow(
                    url,
                    lambda hop: self._sender.send(self._exchange(hop, _ROBOTS_BYTES), 0),
                    most=robots.REDIRECTS,
                )
            return robots.read_robots(answer)

        options = self.options
        proxy = options.proxy and (options.proxy, self._remote_reach)
        asker = (await self._routes.own_reach(), proxy, options.user_agent)
        return await self.network.robots.get((url, asker, *self.headers.private_for(url)), download)

    def _exchange(self, url: str, max_bytes: int, body: bytes | None = None) -> Exchange:
        timeout = self.options.timeout
        exchange = Exchange(url, [], (), "", timeout, max_bytes, body, None, self._routes)
        if self._secrets:
            exchange.secrets, exchange.is_trusted = self._secrets, self.headers.is_trusted(url)
        return exchange
