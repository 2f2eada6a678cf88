"""Extract a rule's links as Scrapy does, in a fraction of the time."""

import re
from collections.abc import Iterable
from copy import copy
from functools import lru_cache
from typing import Any, NamedTuple, cast
from urllib.parse import urljoin

from lxml import etree
from scrapy.http import TextResponse
from scrapy.link import Link
from scrapy.linkextractors import LinkExtractor
from scrapy.utils.misc import rel_has_nofollow
from w3lib.html import strip_html5_whitespace
from w3lib.url import canonicalize_url, safe_url_string

from marshal_crawl.model.urls import origin_text

_REMEMBERED_LINKS = 50_000
_PLAIN_FRAGMENT = re.compile(r"[\w.:-]+", re.ASCII)
# Nothing in such a path needs escaping or is a step up.
_PLAIN_PATH = re.compile(r"/?[a-zA-Z\d][\w.-]*+(?:/[\w-][\w.-]*+)*+/?(?:#x)?", re.ASCII)
_TEXT_OF = etree.XPath("string()", smart_strings=False)


class RuleLink(NamedTuple):
    """Stands for a rule's request where no code of the user's would see that. It is far cheaper."""

    url: str
    rule: int
    text: str


class CachingLinkExtractor:
    """Has a LinkExtractor resolve and judge each href once, and not on each page that has it."""

    def __init__(self, extractor: LinkExtractor) -> None:
        self._extractor = extractor
        self._parser = extractor.link_extractor
        self._url_of = lru_cache(_REMEMBERED_LINKS)(self._judge)
        taken, denied = cast(Any, self._parser.scan_tag).args
        self._tags = taken - denied
        unpatterned = copy(extractor)
        unpatterned.allow_res = unpatterned.deny_res = []
        schemes = {"http", "https"} if extractor.schemes is None else extractor.schemes
        self._takes_address = lru_cache(_REMEMBERED_LINKS)(
            lambda url: unpatterned._link_allowed(Link(url), schemes)
        )
        self._scans_attribute = lru_cache(1024)(self._parser.scan_attr)

    @classmethod
    def around(cls, extractor: Any) -> Any:
        """Return the extractor itself if it runs the user's code, judges text or takes any tag."""
        is_stock = type(extractor) is LinkExtractor and not extractor.restrict_text
        plain = LinkExtractor().link_extractor.process_attr
        is_pure = is_stock and extractor.link_extractor.process_attr is plain
        caching = cls(extractor) if is_pure else None
        return caching if caching and caching._tags and "*" not in caching._tags else extractor

    def __getattr__(self, name: str) -> Any:
        return getattr(self._extractor, name)

    def extract_links(self, response: TextResponse) -> list[Link]:
        extractor, base, encoding = self._extractor, response.base_url, response.encoding
        if not base.startswith(("http://", "https://")):
            return extractor.extract_links(response)
        # As much of the base as an href depends on, so that other pages share the entry.
        root = origin_text(base) + "/"
        folder = base.partition("?")[0].partition("#")[0].rpartition("/")[0] + "/"
        paths = extractor.restrict_xpaths
        parts = (
            [p for path in paths for p in response.xpath(path)] if paths else [response.selector]
        )
        links = []
        seen = set[str]()
        for element, href in self._hrefs(parts):
            first = href[:1]
            if href.startswith(root) or (first == "/" and href[1:2].isalnum()):
                against = root
            elif ":" not in href and (first.isalnum() or first == "."):
                against = folder
            else:
                against = base
            url = self._url_of(against, href, encoding)
            if url and not (self._parser.unique and url in seen):
                seen.add(url)
                text = cast(str, _TEXT_OF(element)) if len(element) else element.text or ""
                rel = element.get("rel")
                links.append(Link(url, text, nofollow=bool(rel and rel_has_nofollow(rel))))
        return links

    def _hrefs(self, parts: Iterable[Any]) -> list[tuple[Any, str]]:
        scans_attribute = self._scans_attribute
        return [
            (element, href)
            for part in parts
            for element in part.root.iter(*self._tags)
            for name, href in element.items()
            if scans_attribute(name)
        ]

    def _judge(self, base: str, href: str, encoding: str) -> str | None:
        """Return the link's URL, if the real extractor would take it."""
        extractor = self._extractor
        href = strip_html5_whitespace(href) if self._parser.strip else href
        # Links to the parts of one page share all the work but the patterns'.
        address, _, fragment = href.partition("#")
        is_part = _PLAIN_FRAGMENT.fullmatch(fragment)
        url = _resolve(base, f"{address}#x" if is_part else href, encoding)
        if url is None:
            return None
        whole = url[:-1] + fragment if is_part else url
        if extractor.allow_res and not any(each.search(whole) for each in extractor.allow_res):
            return None
        if any(each.search(whole) for each in extractor.deny_res):
            return None
        if not self._takes_address(url.partition("#")[0]):
            return None
        return canonicalize_url(whole) if extractor.canonicalize else whole


@lru_cache(_REMEMBERED_LINKS)
def _resolve(base: str, href: str, encoding: str) -> str | None:
    if href not in ("x", "/x") and _PLAIN_PATH.fullmatch(href):
        sibling = _resolve(base, "/x" if href[0] == "/" else "x", encoding)
        return sibling and sibling[:-1] + href.removeprefix("/")
    try:
        return urljoin(base, safe_url_string(urljoin(base, href), encoding))
    except ValueError:
        return None
