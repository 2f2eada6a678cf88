"""Choose which proxy a request goes through."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

import ada_url

from marshal_crawl.download.addresses import Reach, Resolver, reach_of
from marshal_crawl.model.urls import Origin


def proxy_for(origin: Origin, option: str | None) -> str:
    """Return the `proxy` option, else the usual variables. Empty means none."""
    if option is not None:
        return option
    proxies = getproxies()
    proxy = proxies.get("https" if origin.secure else "http") or proxies.get("all")
    if not proxy or proxy_bypass(f"{origin.host}:{origin.port}"):
        return ""
    return "" if _is_in_ranges(origin.host, proxies.get("no", "")) else proxy


def _is_in_ranges(host: str, no_proxy: str) -> bool:
    """Match an address against entries such as 10.0.0.0/8. As in curl, a name is not resolved."""
    for entry in no_proxy.replace(",", " ").split():
        with suppress(ValueError):
            if ip_address(host.strip("[]")) in ip_network(entry.strip("[]"), strict=False):
                return True
    return False


async def pinned(proxy: str, resolve: Resolver, reach: Reach) -> str:
    """Name the proxy by an address within reach, if any, so that no second look-up can differ."""
    url = ada_url.URL(proxy)
    addresses = await resolve(url.hostname.lower())
    if not addresses or max(map(reach_of, addresses)) > reach:
        return ""
    # An https proxy needs its name, and no other host has the certificate for that.
    if url.protocol != "https:":
        address = min(addresses, key=lambda each: ":" in each)
        url.hostname = f"[{address}]" if ":" in address else address
    # The URL's rules drop port 80, where libcurl would then assume 1080.
    port = ":80" if url.protocol == "http:" and proxy.rstrip("/").endswith(":80") else ""
    return f"{url.protocol}//{url.username}:{url.password}@".replace("//:@", "//") + url.host + port
