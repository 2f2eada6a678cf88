"""Send one request: take its turn at the host, retry it, and let its answer set the host's pace."""

import asyncio
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import replace
from functools import cache

from marshal_crawl.download.address_guard import AddressGuard, Route
from marshal_crawl.download.exchange import TIMED_OUT, BrowserRequest, Exchange
from marshal_crawl.download.headers import RequestHeaders
from marshal_crawl.download.hosts import Host, WaitTooLong
from marshal_crawl.download.network import Network
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.options import Options
from marshal_crawl.model.times import now_ms, parse_http_date
from marshal_crawl.model.urls import origin_of

_RETRIED_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 522, 524})
_FIRST_RETRY_PAUSE, _LONGEST_RETRY_PAUSE = 0.1, 5.0
_LONG_POLL_SECONDS = 2.0
_Asked = Mapping[str, str] | BrowserRequest | None
# A crawl sets this to tell whether a URL failed in its last run too. The long wait that such a URL
# demands does not close its host, or that one URL would keep every run from the others.
failed_last_time = ContextVar[Callable[[str], bool]]("failed_last_time", default=lambda _: False)


class RequestSender:
    def __init__(
        self, network: Network, options: Options, routes: AddressGuard, headers: RequestHeaders
    ) -> None:
        self._network = network
        self._options = options
        self._routes = routes
        self._headers = headers
        self._connections = asyncio.Semaphore(options.max_concurrent_connections)
        self.attempts = 0

    async def send(self, exchange: Exchange, delay: float, headers: _Asked = None) -> FetchResult:
        retries = self._options.retries if exchange.body is None and not exchange.method else 0
        for attempt in range(retries):
            answer = await self._attempt(exchange, delay, headers)
            may_pass = answer.problem is Problem.NO_ANSWER or answer.status in _RETRIED_STATUSES
            if not may_pass or answer.problem is Problem.LONG_WAIT:
                return answer
            await asyncio.sleep(min(_FIRST_RETRY_PAUSE * 2**attempt, _LONGEST_RETRY_PAUSE))
        return await self._attempt(exchange, delay, headers)

    async def _attempt(self, exchange: Exchange, delay: float, headers: _Asked) -> FetchResult:
        origin = origin_of(exchange.url)
        route = await self._routes.to(origin)
        if route.problem:
            return failure(exchange.url, route.problem, route.error)
        host = self._network.host(origin)
        connections = self._options.connections_per_host
        try:
            if isinstance(headers, BrowserRequest) and not headers.is_page:
                began = await host.enter_unpaced(connections)
            else:
                began = await host.enter(connections, max(delay, route.delay))
        except WaitTooLong as wait:
            return failure(exchange.url, Problem.LONG_WAIT, _demand(exchange.url, wait.seconds))
        if isinstance(headers, BrowserRequest):
            return await self._send_for_browser(exchange, headers, route, host, began)
        try:
            async with self._connections:
                exchange.addresses, exchange.proxy = route.addresses, route.proxy
                exchange.headers = self._headers.lines_for(exchange.url, headers)
                answer = await self._network.send(exchange, self._routes.settled_reach)
            self._headers.learn_from(answer)
            return _heed(answer, host, began)
        finally:
            host.leave()
            self.attempts += 1

    async def _send_for_browser(
        self, exchange: Exchange, asked: BrowserRequest, route: Route, host: Host, began: float
    ) -> FetchResult:
        exchange.addresses, exchange.proxy = route.addresses, route.proxy
        exchange.headers = self._headers.lines_for_browser(exchange.url, asked.headers)
        # A script's long poll gives up its turn, or a few of them would shut out all else.
        leave = cache(host.leave)
        seconds = _LONG_POLL_SECONDS if asked.may_linger else exchange.timeout
        timer = asyncio.get_running_loop().call_later(seconds, leave)
        try:
            answer = await self._network.send(exchange, self._routes.settled_reach)
            return _heed(answer, host, began)
        finally:
            timer.cancel()
            leave()


def _heed(answer: FetchResult, host: Host, began: float) -> FetchResult:
    """Let an answer set the host's pace."""
    if answer.status in (429, 503):
        host.slow_down(began)
        seconds = _retry_after(answer)
        is_long = seconds > limits().wait_seconds
        if not (is_long and failed_last_time.get()(answer.url)):
            host.close_for(seconds)
        if is_long:
            return replace(answer, problem=Problem.LONG_WAIT, error=_demand(answer.url, seconds))
    elif answer.error and answer.error.startswith(TIMED_OUT):
        host.slow_down(began)
    elif answer.status is not None:
        host.recover()
    return answer


def _retry_after(answer: FetchResult) -> float:
    value = answer.header("retry-after") or ""
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    until = parse_http_date(value)
    # The server's own clock, where it shows it, since ours may differ.
    now = parse_http_date(answer.header("date") or "") or now_ms()
    return 0 if until is None else (until - now) / 1000


def _demand(url: str, seconds: float) -> str:
    demand = f"{origin_of(url).server} demands a wait of {seconds:,.0f} s"
    return limit_exceeded("wait_seconds", demand)
