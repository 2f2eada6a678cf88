"""Which proxy a request goes through."""

from urllib.request import getproxies, proxy_bypass

from marshal_crawl.model.urls import Origin


def proxy_for(origin: Origin, option: str | None) -> str:
    """The `proxy` option, else the usual variables. Empty means none."""
    if option is not None:
        return option
    proxies = getproxies()
    proxy = proxies.get("https" if origin.secure else "http") or proxies.get("all")
    return proxy if proxy and not proxy_bypass(f"{origin.host}:{origin.port}") else ""
