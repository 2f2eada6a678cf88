"""Reading a sitemap: XML, an index of others, an RSS or Atom feed, or a URL a line."""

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
_ROOTS = ("urlset", "sitemapindex", "rss", "feed")
_DECLARED = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_DECLARATION = re.compile(r"<\?xml[^>]*>")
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
    for written, is_sitemap in _xml_entries(text) if text.startswith("<") else _lines(text):
        target = resolve(url, written) if written.strip() else None
        if target and target.startswith(WEB_SCHEMES):
            (sitemap.sitemaps if is_sitemap else sitemap.pages).append(target.partition("#")[0])
    return sitemap


def _lines(text: str) -> list[tuple[str, bool]]:
    urls = [line for line in text.splitlines() if line.strip().lower().startswith(WEB_SCHEMES)]
    if text and not urls:
        raise NotASitemap("It is neither XML nor a list of URLs")
    return [(url, False) for url in urls]


def _xml_entries(text: str) -> Iterator[tuple[str, bool]]:
    text = _DECLARATION.sub("", text, 1)
    source = BytesIO(_BARE_AMPERSAND.sub(lambda match: match[1] or "&amp;", text).encode())
    path: list[str] = []
    element: Any
    try:
        for event, element in etree.iterparse(source, ("start", "end"), resolve_entities=False):
            if event == "start":
                path.append(element.tag.rpartition("}")[2])
                if path[0] not in _ROOTS:
                    raise NotASitemap(f"Its root is <{path[0][:40]}>, not a sitemap's")
                continue
            place = tuple(path[-2:])
            if place in _PLACES:
                yield element.text or "", _PLACES[place]
            elif place == ("entry", "link") and element.get("rel", "alternate") == "alternate":
                yield element.get("href", ""), False
            path.pop()
            element.clear()
            while path and element.getprevious() is not None:
                del element.getparent()[0]
    except etree.XMLSyntaxError as error:
        raise NotASitemap(f"Its XML is broken: {error.msg}") from None
