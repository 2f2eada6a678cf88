"""Resolving a page's links as a browser does, without doing the same work on every page."""

from collections.abc import Iterable
from functools import lru_cache
from string import punctuation
from urllib.parse import quote

from frostwork.encoding import codec_name

from marshal_crawl.model.urls import WEB_SCHEMES, folder_of, origin_text, resolve

_LONGEST_CACHED = 512


class Base:
    def __init__(self, url: str, encoding: str = "UTF-8") -> None:
        self._url = url
        self._codec = None if encoding.startswith("UTF") else codec_name(encoding)
        is_web = url.startswith(WEB_SCHEMES)
        self._root = origin_text(url) + "/" if is_web else url
        self._folder = folder_of(url) if is_web else url

    def absolute(self, href: str) -> str | None:
        """The URL with its fragment, of any scheme; None if it is not valid."""
        if "#" in href or len(href) > _LONGEST_CACHED:
            return resolve(self._url, self._with_encoded_query(href))
        return _cached_resolve(self._shortest_base(href), self._with_encoded_query(href))

    def targets(self, hrefs: Iterable[str]) -> list[str]:
        """The distinct http and https URLs, in order and without fragments."""
        distinct = dict.fromkeys([_cut_fragment(href) if "#" in href else href for href in hrefs])
        root, simple = self._root, self._codec is None
        urls = dict.fromkeys(
            [
                _cached_target(root, href)
                if simple and href[:1] == "/" and len(href) <= _LONGEST_CACHED
                else self._target(href)
                for href in distinct
            ]
        )
        urls.pop("", None)
        return list(urls)

    def _target(self, href: str) -> str:
        find = _cached_target if len(href) <= _LONGEST_CACHED else _target
        return find(self._shortest_base(href), self._with_encoded_query(href))

    def _shortest_base(self, href: str) -> str:
        """As much of the base as the result depends on, so that other pages share the entry."""
        first = href[:1]
        if first == "/" or href.startswith(WEB_SCHEMES):
            return self._root
        return self._folder if (first.isalnum() or first == ".") and ":" not in href else self._url

    def _with_encoded_query(self, href: str) -> str:
        """A browser writes the query, unlike the path, in the page's own encoding."""
        if self._codec is None or href.isascii():
            return href
        address, hash_sign, fragment = href.partition("#")
        path, mark, query = address.partition("?")
        encoded = quote(query, punctuation + " \t\r\n", self._codec, errors="xmlcharrefreplace")
        return path + mark + encoded.replace("&#", "%26%23") + hash_sign + fragment


def _cut_fragment(href: str) -> str:
    # The sign stays, so that a space before it is not taken for one at the end.
    return href[: href.index("#") + 1]


def _target(base: str, href: str) -> str:
    url = resolve(base, href)
    return url.partition("#")[0] if url and url.startswith(WEB_SCHEMES) else ""


_cached_target = lru_cache(maxsize=32768)(_target)
_cached_resolve = lru_cache(maxsize=32768)(resolve)
