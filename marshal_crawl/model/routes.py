"""Tell an application's routes, such as `#/item/7` and `#!/item/7`, from plain anchors."""

import re

from marshal_crawl.model.urls import resolve

_ROUTE = re.compile(r"#(?:[/!][^/#]|!/[^#])[^#]*")


def route_of(url: str) -> str:
    """Return the route with its `#` and without an anchor that follows it, or else ""."""
    route = "#" in url and _ROUTE.match(url, url.index("#"))
    return route[0] if route else ""


def without_route(url: str) -> str:
    """Return the URL that the server is asked for."""
    return url.partition("#")[0] if route_of(url) else url


def page_address(url: str) -> str:
    """Return it without its fragment, unless that is a route."""
    return url.partition("#")[0] + route_of(url)


def typed_address(url: str, typed: str) -> str:
    """Return the page address of the text `typed`, of which `parse_typed` made `url`."""
    return page_address(resolve(url, "#" + typed.strip().partition("#")[2]) or url)
