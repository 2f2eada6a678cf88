"""Reads a sitemap: XML, an index of others, an RSS or Atom feed, or a URL a line."""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import Any, NamedTuple

from frostwork import encoding
from lxml import etree

from marshal_crawl.model.urls import WEB_SCHEMES, resolve

# By the names of the parent and the element: whether it is another sitemap.
_PLACES: dict[tuple[str, ...], bool] = {
    ("url", "loc"): False,
    ("sitemap", "loc"): True,
    ("item", "link"): False,
}
# Servers put warnings and notes before and after the document.
_DOCUMENT = re.compile(
    r"<!--.*?(?:-->|\Z)|(<((?:\w{1,40}:)?(?:urlset|sitemapindex|rss|feed))(?=[\s/>])"
    r"(?:[^<>]*/>|.*?(?:</\2\s*>|\Z)))",
    re.DOTALL,
)
_DECLARED = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
# Many generators forget to escape a query's ampersands.
_BARE_AMPERSAND = re.compile(r"(<!\[CDATA\[[^<]*)|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")


class NotASitemap(Exception):
    pass


class Sitemap(NamedTuple):
    pages: list[str]
    sitemaps: list[str]


def read_sitemap(data: bytes, url: str) -> Sitemap:
    declared = _DECLARED.search(data, 0, 1024)
    charset = encoding.detect_encoding(data[:4], declared[1].decode() if declared else "utf-8")
    text = encoding.decode(data, charset).lstrip("\ufeff \t\r\n")
    sitemap = Sitemap([], [])
    for written, is_sitemap in _entries(text):
        target = resolve(url, written) if written.strip() else None
        if target and target.startswith(WEB_SCHEMES):
            (sitemap.sitemaps if is_sitemap else sitemap.pages).append(target.partition("#")[0])
    return sitemap


def _entries(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each address as it is written, and whether it is another sitemap's."""
    if documents := [match[1] for match in _DOCUMENT.finditer(text) if match[1]]:
        for document in documents:
            yield from _xml_entries(document)
    elif text.startswith("<"):
        root = re.search(r"<([\w:]{1,40})", text)
        raise NotASitemap(f"Its root is <{root[1] if root else ''}>, not a sitemap's")
    else:
        urls = [line for line in text.splitlines() if line.strip().lower().startswith(WEB_SCHEMES)]
        if text and not urls:
            raise NotASitemap("It is neither XML nor a list of URLs")
        yield from ((url, False) for url in urls)


def _xml_entries(text: str) -> Iterator[tuple[str, bool]]:
    source = BytesIO(_BARE_AMPERSAND.sub(lambda match: match[1] or "&amp;", text).encode())
    path: list[str] = []
    element: Any
    try:
        for event, element in etree.iterparse(source, ("start", "end"), resolve_entities=False):
            if event == "start":
                path.append(element.tag.rpartition("}")[2])
                continue
            place = tuple(path[-2:])
            if place in _PLACES:
                yield element.text or "", _PLACES[place]
            elif place == ("entry", "link") and element.get("rel", "alternate") == "alternate":
                yield element.get("href", ""), False
            path.pop()
            if not path:
                return
            element.clear()
            while element.getprevious() is not None:
                del element.getparent()[0]
    except etree.XMLSyntaxError as error:
        raise NotASitemap(f"Its XML is broken: {error.msg}") from None
