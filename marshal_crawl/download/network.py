"""Hold what all runs of a process share: connections, look-ups, host limits and robots.txt."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol, TypeVar, cast

from marshal_crawl.download.addresses import Reach, Resolver, default_resolver, literal_address
from marshal_crawl.download.cache import SharedResults
from marshal_crawl.download.compression import BrokenStream, decompress
from marshal_crawl.download.curl import Transport, UnknownIssuer, UnusualHeaders
from marshal_crawl.download.exchange import Exchange
from marshal_crawl.download.hosts import Host, Peers
from marshal_crawl.download.lenient import get_leniently
from marshal_crawl.download.robots import Robots
from marshal_crawl.extract.text import is_text
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure
from marshal_crawl.model.limits import KB
from marshal_crawl.model.url_secrets import UrlSecrets
from marshal_crawl.model.urls import Origin, origin_of

_MOST_HOSTS = 4096
MakePeers = Callable[[str, Host], Peers]


class _Closable(Protocol):
    async def close(self) -> None: ...


T = TypeVar("T", bound=_Closable)


class Network:
    def __init__(self, resolver: Resolver | None = None) -> None:
        self._resolver = resolver or default_resolver()
        self._addresses = SharedResults[Sequence[str]](lambda found: 60 if found else 0.2)
        self.robots = SharedResults[Robots](lambda robots: 1 if robots.unreachable else 600)
        self._hosts: dict[str, Host] = {}
        self.peer_makers: list[MakePeers] = []
        # A pool for each reach, so that no run inherits a connection that it may not open.
        self._transports: defaultdict[Reach, Transport] = defaultdict(Transport)
        self._companions: dict[type, _Closable] = {}
        # Of the servers that omit some of theirs.
        self._issuers: dict[Origin, bytes] = {}
        self._issuer_searches = SharedResults[bytes](lambda _: 5)

    def companion(self, kind: type[T]) -> T:
        """Return the one object of its kind, such as the browser. It closes with the network."""
        if kind not in self._companions:
            self._companions[kind] = kind()
        return cast(T, self._companions[kind])

    async def addresses(self, host: str) -> Sequence[str]:
        async def look_up() -> Sequence[str]:
            literal = literal_address(host)
            return [literal] if literal else await self._resolver(host)

        return await self._addresses.get(host, look_up)

    def host(self, origin: Origin) -> Host:
        if origin.server not in self._hosts:
            if len(self._hosts) % _MOST_HOSTS == 0:
                self._hosts = {name: h for name, h in self._hosts.items() if not h.is_idle}
            self._hosts[origin.server] = Host()
        host = self._hosts[origin.server]
        if self.peer_makers and host.peers is None:
            host.peers = self.peer_makers[0](origin.server, host)
        return host

    @contextmanager
    def sharing(self, make_peers: MakePeers) -> Iterator[None]:
        """Share hosts' limits with other processes meanwhile. The oldest of several serves."""
        self.peer_makers.append(make_peers)
        try:
            yield
        finally:
            was_serving = self.peer_makers[0] is make_peers
            self.peer_makers.remove(make_peers)
            for name, host in self._hosts.items() if was_serving else ():
                if host.peers:
                    host.peers.leave()
                    host.peers = self.peer_makers[0](name, host) if self.peer_makers else None
                    host.wake()

    async def send(self, exchange: Exchange, reach: Reach) -> FetchResult:
        """Send a request and decompress its answer. The caller has been through the guard."""
        if exchange.secrets:
            return await self._with_secrets(exchange, exchange.secrets, reach)
        if self._issuers:
            exchange.issuers = self._issuers.get(origin_of(exchange.url), b"")
        try:
            answer = await self._transfer(exchange, reach)
        except UnknownIssuer as unknown:
            answer = await self._with_issuers(exchange, reach) or unknown.refusal
        encoding = answer.header("content-encoding")
        if encoding and answer.body is not None:
            try:
                answer.body = decompress(answer.body, encoding, exchange.max_bytes)
            except BrokenStream as error:
                message = f"The {encoding} stream is broken: {error}"
                return failure(answer.url, Problem.NO_ANSWER, message)
            if answer.body is None:
                exchange.refuse_body(answer)
        return answer

    async def close(self) -> None:
        while self._companions:
            await self._companions.popitem()[1].close()
        self.robots.cancel()
        self._addresses.cancel()
        self._issuer_searches.cancel()
        for transport in self._transports.values():
            await transport.close()

    async def _with_secrets(
        self, exchange: Exchange, secrets: UrlSecrets, reach: Reach
    ) -> FetchResult:
        sent = replace(exchange, secrets=None)
        if exchange.is_trusted:
            sent.url = secrets.revealed(sent.url)
            sent.headers = [
                secrets.revealed(line.decode("latin-1")).encode("latin-1")
                if line.startswith(b"Cookie:")
                else line
                for line in sent.headers
            ]
        answer = await self.send(sent, reach)
        has_text = answer.body is not None and is_text(answer, answer.body.head(2 * KB))
        return secrets.hidden_in(answer, exchange.url, is_text=has_text)

    async def _with_issuers(self, exchange: Exchange, reach: Reach) -> FetchResult | None:
        """Send the request again with the certificates that the server omits, if they verify."""
        from marshal_crawl.download.certificates import CERTIFICATE_BYTES, verified_issuers

        guard, origin = exchange.guard, origin_of(exchange.url)
        assert guard

        async def get(url: str) -> FetchResult:
            route = await guard.to(origin_of(url))
            if route.problem:
                return failure(url, route.problem, route.error)
            way = route.addresses, route.proxy
            return await self.send(
                Exchange(url, [], *way, exchange.timeout, CERTIFICATE_BYTES), reach
            )

        issuers = await self._issuer_searches.get(
            (origin, reach), lambda: verified_issuers(exchange, get)
        )
        if not issuers:
            return None
        if len(self._issuers) >= _MOST_HOSTS:
            self._issuers.clear()
        self._issuers[origin] = issuers
        return await self._transfer(replace(exchange, issuers=issuers, guard=None), reach)

    async def _transfer(self, exchange: Exchange, reach: Reach) -> FetchResult:
        try:
            return await self._transports[reach].send(exchange)
        except UnusualHeaders:
            if exchange.body is not None or exchange.method:
                return failure(exchange.url, Problem.NO_ANSWER, "The headers are malformed")
            return await asyncio.to_thread(get_leniently, exchange)
