"""Decide whether a session may reach an origin, and by which addresses or proxy."""

from dataclasses import dataclass

from marshal_crawl.download.addresses import Reach, reach_of
from marshal_crawl.download.cache import SharedResults
from marshal_crawl.download.network import Network
from marshal_crawl.download.proxies import pinned, proxy_for
from marshal_crawl.model.fetch_result import Problem
from marshal_crawl.model.options import Options
from marshal_crawl.model.site import Site
from marshal_crawl.model.urls import Origin, origin_of

PUBLIC_DELAY = 0.1


@dataclass(frozen=True, repr=False)
class Route:
    addresses: tuple[str, ...] = ()
    proxy: str = ""
    delay: float = 0
    problem: Problem | None = None
    error: str = ""


class AddressGuard:
    def __init__(
        self, network: Network, site: Site, options: Options, remote_reach: Reach | None
    ) -> None:
        self._network = network
        self._site = site
        self._options = options
        self._remote_reach = remote_reach
        self._reach: Reach | None = None
        self._found = SharedResults[Route](lambda route: 0 if route.problem else 60)

    @property
    def settled_reach(self) -> Reach:
        return self._reach or Reach.PUBLIC

    async def to(self, origin: Origin) -> Route:
        return await self._found.get(origin, lambda: self._find_route(origin))

    async def own_reach(self) -> Reach:
        """Settle the site's reach once, so that a name which later points inwards gains nothing."""
        if self._reach is None:
            start = origin_of(self._site.start_url)
            addresses = await self._network.addresses(start.host)
            if not addresses and not proxy_for(start, self._options.proxy):
                return Reach.PUBLIC
            reach = min(map(reach_of, addresses), default=Reach.PUBLIC)
            self._reach = reach if self._remote_reach is None else min(reach, self._remote_reach)
        return self._reach

    async def _find_route(self, origin: Origin) -> Route:
        own_reach = await self.own_reach()
        proxy = proxy_for(origin, self._options.proxy)
        found = await self._network.addresses(origin.host)
        allowed = tuple(address for address in found if reach_of(address) <= own_reach)
        # A proxy picks among the addresses itself, so all of them must pass.
        if found and (not allowed or (proxy and len(allowed) < len(found))):
            error = f"{origin.host} is at a private address, which this site may not lead to"
            return Route(problem=Problem.REFUSED, error=error)
        if not found and not proxy:
            return Route(
                problem=Problem.NO_ANSWER, error=f"The name {origin.host} does not resolve"
            )
        if self._options.proxy and self._remote_reach is not None:
            proxy = await pinned(proxy, self._network.addresses, self._remote_reach)
            if not proxy:
                error = "The proxy does not resolve, or is at a private address closed to requests"
                return Route(problem=Problem.REFUSED, error=error)
        if self._options.delay is not None:
            delay = self._options.delay / 1000
        else:
            delay = 0 if allowed and min(map(reach_of, allowed)) > Reach.PUBLIC else PUBLIC_DELAY
        return Route(() if proxy else allowed, proxy, delay)
