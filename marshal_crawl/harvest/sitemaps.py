"""Find a site's sitemaps, and the pages that they list."""

import logging
from collections import deque
from dataclasses import dataclass, field
from functools import partial

from marshal_crawl.download.compression import BrokenStream, decompress
from marshal_crawl.download.redirects import follow
from marshal_crawl.download.session import Session
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Problem
from marshal_crawl.model.job import Job
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.urls import origin_text, resolve

logger = logging.getLogger(__name__)
_GZIP = b"\x1f\x8b"


@dataclass
class SitemapListing:
    """Each sitemap's pages. With a shortfall, the walk is not complete."""

    pages: dict[str, list[str]] = field(default_factory=dict)
    shortfall: str | None = None


class _Unreadable(Exception):
    pass


async def read_sitemaps(job: Job, session: Session) -> SitemapListing:
    listing = SitemapListing()
    if not (job.options.sitemaps and job.max_depth > 1):
        return listing
    from marshal_crawl.extract.sitemaps import NotASitemap, read_sitemap

    root = origin_text(job.url) + "/"
    rules = (await session.robots_for(root)).rules
    named = [url for each in (rules.sitemaps if rules else ()) if (url := resolve(root, each))]
    waiting = deque((url, 0) for url in named or [root + "sitemap.xml"])
    asked: set[str] = set()
    while waiting:
        url, nesting = waiting.popleft()
        if url in asked:
            continue
        asked.add(url)
        answer = None
        try:
            if nesting > limits().sitemap_nesting:
                raise _Unreadable(
                    limit_exceeded("sitemap_nesting", "It lies below too many indexes")
                )
            answer = await follow(url, partial(session.request, max_bytes=limits().sitemap_bytes))
            sitemap = read_sitemap(_content(answer), answer.url)
        except (_Unreadable, NotASitemap) as error:
            if not named and not nesting and answer and _is_no_sitemap(answer):
                logger.warning("robots.txt names no sitemap, and there is none at %s.", url)
            else:
                listing.shortfall = listing.shortfall or f"The sitemap {url} was not read. {error}"
            continue
        listing.pages[url] = sitemap.pages
        waiting += [(inner, nesting + 1) for inner in sitemap.sitemaps]
    return listing


def _content(answer: FetchResult) -> bytes:
    too_large = _Unreadable(limit_exceeded("sitemap_bytes", "It is too large"))
    if not answer.is_success:
        raise _Unreadable(answer.cause)
    body: Body | None = answer.body
    # Whatever its name and type say: servers pack such a file once, twice or not at all.
    if body is not None and body.read().startswith(_GZIP):
        try:
            body = decompress(body, "gzip", limits().sitemap_bytes)
        except BrokenStream as error:
            raise _Unreadable(f"Its gzip stream is broken: {error}") from None
    if body is None:
        raise too_large
    return body.read()


def _is_no_sitemap(answer: FetchResult) -> bool:
    """Tell whether the usual address, which was only a guess, simply has no sitemap."""
    if answer.problem is Problem.ROBOTS:
        return True
    return answer.is_good and (not answer.is_success or answer.media_type == "text/html")
