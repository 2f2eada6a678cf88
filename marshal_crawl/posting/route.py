"""Which way each request of a POST goes, and what it may carry there."""

import asyncio
from base64 import b64encode

from marshal_crawl.download.addresses import Reach, default_resolver, literal_address, reach_of
from marshal_crawl.download.exchange import Exchange
from marshal_crawl.download.proxies import proxy_for
from marshal_crawl.model.urls import Origin, origin_of
from marshal_crawl.posting.destinations import Destination
from marshal_crawl.posting.failures import Code, failed
from marshal_crawl.version import VERSION


class Route:
    def __init__(self, target: Destination) -> None:
        self._target = target
        self._home = origin_of(target.url)
        self._resolve = default_resolver()
        self._reach: Reach | None = None
        self._home_addresses: set[str] = set()

    def is_home(self, url: str) -> bool:
        """The destination's own server, and never a step down from https to http."""
        origin = origin_of(url)
        return origin.server == self._home.server and origin.secure >= self._home.secure

    def exchange(self, url: str, max_bytes: int) -> Exchange:
        target, origin = self._target, origin_of(url)
        headers = [f"User-Agent: marshal-crawl/{VERSION}".encode()]
        if target.username and self.is_home(url):
            pair = f"{target.username}:{target.password or ''}".encode(errors="surrogateescape")
            headers.append(b"Authorization: Basic " + b64encode(pair))
        proxy = proxy_for(origin, target.proxy)
        addresses = self._addresses(origin, proxy)
        self._guard(url, addresses)
        return Exchange(url, headers, () if proxy else addresses, proxy, target.timeout, max_bytes)

    def _addresses(self, origin: Origin, proxy: str) -> tuple[str, ...]:
        async def look_up() -> tuple[str, ...]:
            return tuple(await self._resolve(origin.host))

        literal = literal_address(origin.host)
        addresses = (literal,) if literal else asyncio.run(look_up())
        if not addresses and not proxy:
            message = f"The host {origin.host} is not known. Check its spelling in the destination"
            raise failed(Code.UNKNOWN_HOST, f"{message}, and whether this network needs a proxy.")
        return addresses

    def _guard(self, url: str, addresses: tuple[str, ...]) -> None:
        if self._reach is None:
            self._reach = min(map(reach_of, addresses), default=Reach.PUBLIC)
            self._home_addresses = set(addresses)
        if any(reach_of(each) > self._reach for each in set(addresses) - self._home_addresses):
            message = f"The server redirects to {origin_of(url).server}, a more private address"
            raise failed(Code.REDIRECT_REFUSED, f"{message} than its own. Check the destination.")
