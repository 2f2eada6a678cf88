"""The URLs that a page leads on to."""

from marshal_crawl.model.limits import limits
from marshal_crawl.model.options import Options
from marshal_crawl.model.urls import keep_parameters


def followed(options: Options, url: str) -> str:
    if options.keys is None:
        return url
    address, sign, route = url.partition("#")
    return keep_parameters(address, options.keys) + sign + route


def is_short_enough(url: str) -> bool:
    return len(url) <= limits().url_bytes
