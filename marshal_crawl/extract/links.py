"""Resolve a page's links as a browser does, those of its headers too."""

import re
from collections.abc import Iterable
from functools import lru_cache
from html import escape
from string import punctuation
from urllib.parse import quote

import frostwork
from frostwork.encoding import codec_name

from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.routes import page_address
from marshal_crawl.model.urls import WEB_SCHEMES, folder_of, origin_text, resolve

_LONGEST_CACHED = 512
_MOST_CACHED = 65536
# Links that start so lead to the same URL from every page of a site.
_ROOTED = ("/", *WEB_SCHEMES)
# Nothing in such a path needs escaping or is a step up, so it stands in the URL as it is.
_PLAIN_PATH = re.compile(r"(?:/[\w-][\w.-]*+)++/?", re.ASCII)
_LINK = re.compile(r"<([^<>]*)>([^<]*)")
_RELATIONS = re.compile(r""";\s*rel\s*=\s*("[^"]*|[^;,]*)""")
_SESSION_COOKIE = re.compile(r"jsessionid=[^\s;]{8,}", re.IGNORECASE)


class Base:
    def __init__(self, url: str, encoding: str = "UTF-8") -> None:
        self._url = url
        self._codec = None if encoding.startswith("UTF") else codec_name(encoding)
        is_web = url.startswith(WEB_SCHEMES)
        self._root = origin_text(url) + "/" if is_web else url
        self._folder = folder_of(url) if is_web else url
        self._rooted = _rooted_links(self._root, self._codec)

    def absolute(self, href: str) -> str | None:
        """Return the URL with its fragment, of any scheme; None if it is not valid."""
        return self._rooted.get(href) or self._resolve(href)

    def targets(self, hrefs: Iterable[str]) -> list[str]:
        """Return the distinct http and https URLs, in order and without fragments."""
        distinct = dict.fromkeys([_cut_fragment(href) if "#" in href else href for href in hrefs])
        known = self._rooted.get
        urls = dict.fromkeys([known(href) or self._target(href) for href in distinct])
        urls.pop("", None)
        return list(urls)

    def pages(self, hrefs: Iterable[str]) -> list[str]:
        """Return the `targets`, but with their routes."""
        urls = filter(None, map(self.absolute, dict.fromkeys(hrefs)))
        return list(dict.fromkeys(page_address(u) for u in urls if u.startswith(WEB_SCHEMES)))

    def _target(self, href: str) -> str:
        url = self._resolve(href)
        return url.partition("#")[0] if url and url.startswith(WEB_SCHEMES) else ""

    def _resolve(self, href: str) -> str | None:
        encoded = href if self._codec is None else self._with_encoded_query(href, self._codec)
        if len(href) > _LONGEST_CACHED or "#" in href[:-1]:
            return resolve(self._url, encoded)
        is_rooted = href.startswith(_ROOTED) and self._root.startswith(WEB_SCHEMES)
        if not is_rooted or href[-1] == "#":
            return _cached_resolve(self._shortest_base(href), encoded)
        url = self._root + href[1:] if _PLAIN_PATH.fullmatch(href) else resolve(self._root, encoded)
        if url:
            if len(self._rooted) >= _MOST_CACHED:
                self._rooted.clear()
            self._rooted[href] = url
        return url

    def _shortest_base(self, href: str) -> str:
        """Return as much of the base as the result depends on, so that pages share the entry."""
        if href.startswith(_ROOTED):
            return self._root
        first = href[:1]
        return self._folder if (first.isalnum() or first == ".") and ":" not in href else self._url

    def _with_encoded_query(self, href: str, codec: str) -> str:
        """Encode a link's query.

        A browser writes the query, unlike the path, in the page's own encoding.
        """
        if href.isascii():
            return href
        address, hash_sign, fragment = href.partition("#")
        path, mark, query = address.partition("?")
        encoded = quote(query, punctuation + " \t\r\n", codec, errors="xmlcharrefreplace")
        return path + mark + encoded.replace("&#", "%26%23") + hash_sign + fragment


def _cut_fragment(href: str) -> str:
    # The sign stays, so that a space before it is not taken for one at the end.
    return href[: href.index("#") + 1]


@lru_cache(maxsize=4)
def _rooted_links(root: str, codec: str | None) -> dict[str, str]:
    """Return the URLs of a site's `_ROOTED` links: most links, so the quickest look-up."""
    return {}


_cached_resolve = lru_cache(maxsize=_MOST_CACHED // 2)(resolve)


def linked_as(relation: str, answer: FetchResult) -> list[str]:
    """Return the targets, as written, that the Link headers name with this `rel`."""
    values = (value for name, value in answer.headers if name.lower() == "link")
    return [
        target
        for value in values
        for target, parameters in _LINK.findall(value)
        if (given := _RELATIONS.search(parameters.lower()))
        if relation in given[1].strip('"').split()
    ]


def with_refresh(links: list[str], answer: FetchResult) -> list[str]:
    """Add the target of a Refresh header. A Refresh header leads on as the meta element does."""
    value = answer.header("refresh")
    if value is None or not answer.is_success:
        return links
    content = escape(quote(value, safe=punctuation + " \t", encoding="latin-1"))
    element = f'<meta http-equiv="refresh" content="{content}">'.encode()
    refresh = frostwork.navigation(element, answer.url).meta_refresh
    if refresh is None or refresh.url == answer.url:
        return links
    return list(dict.fromkeys([*Base(answer.url).targets([refresh.url]), *links]))


def without_session(links: list[str], answer: FetchResult) -> list[str]:
    """Cut a session's id from links.

    Java servers put a new session's id into every link, in case its cookie is refused.

    Kept, it would give those pages a second row, under a URL that is new in every run.
    """
    if answer.header("set-cookie") is None:
        return links
    for name, value in answer.headers:
        if name.lower() == "set-cookie" and (cookie := _SESSION_COOKIE.match(value)):
            parameter = re.compile(f";{re.escape(cookie[0])}", re.IGNORECASE)
            links = list(dict.fromkeys(parameter.sub("", link) for link in links))
    return links
