"""Read the rows of the child tables from a page's elements."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import frostwork

from marshal_crawl.extract.html import Html
from marshal_crawl.extract.text import fold_space
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.tables import AHREF, IMAGE, LINK, META, SCRIPT, Table

READABLE_TEXT = ":not(script):not(style)::text"
# Every construct also ends at the end of the text, so that no match is tried and given up.
_REST_OF_TAG = r"""(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+>?"""
_MARKUP = re.compile(
    rf"""<!--(?:-?>|.*?(?:--!?>|\Z))
    |<(?P<opaque>script|style|textarea|title|xmp)(?=[\s/>]).*?(?:</(?P=opaque)|\Z)
    |<(?P<name>/?[a-z][^\s/>]*+){_REST_OF_TAG}""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_BLOCK = re.compile(
    r"""<(?=/?(?:address|article|aside|blockquote|br|center|d[dlt]|div|figcaption|figure|footer
    |h[1-6r]|header|li|ol|p|pre|section|t[dhr]|table|ul)[\s/>])""",
    re.IGNORECASE | re.VERBOSE,
)
# The values of `Table.element_fields`, in that order.
Element = list[Any]
# For each element and each of its fields, the values found.
Matches = list[list[list[str]]]
_ANCHOR_EDGE = re.compile(r"</?a[\s/>]", re.IGNORECASE)
_FETCHED_RELATIONS = re.compile(
    r"(^|\s)(stylesheet|manifest|preload|modulepreload|\S*icon(-precomposed)?)(\s|$)", re.IGNORECASE
)
_NESTED_ANCHORS = frostwork.Page().field_all("hrefs", "a[href] a[href] a[href] a[href]::attr(href)")


def anchor_end(page: str, start: int, parser_end: int) -> int:
    """Find where an anchor ends.

    The parser ends an anchor early at a table, and late if an element in it is left open.

    A browser ends it at its end tag or at the next anchor, whichever comes first.
    """
    for tag in _MARKUP.finditer(page, start):
        name = (tag["name"] or "").lower()
        if name == "/a":
            return tag.end()
        if name == "a" and tag.start() > start:
            return min(tag.start(), parser_end)
    return parser_end


def has_blocks(raw: str) -> bool:
    return _BLOCK.search(raw) is not None


def inner_text(raw: str) -> str:
    """Lines and blocks are apart on the screen, so a space keeps their words apart."""
    return fold_space("".join(frostwork.extract(_BLOCK.sub(" <", raw), [READABLE_TEXT])[0]))


class Source:
    """Finds elements in a page's text. They must be asked for in document order."""

    def __init__(self, utf8: bytes) -> None:
        self._original = utf8.decode()
        self._parsed = self._original.replace("\r\n", "\n").replace("\r", "\n")
        pairs = re.finditer("\r\n", self._original)
        self._shortened_at = [pair.start() - count for count, pair in enumerate(pairs)]
        self._position = 0

    def exact(self, raw: str, *, to_anchor_end: bool = False) -> str:
        """Return the element with its own line ends; `to_anchor_end` ends it as a browser does."""
        start = self._parsed.find(raw, self._position)
        if start < 0:
            # Giving up keeps a page of such elements from taking quadratic time.
            self._position = len(self._parsed)
            return raw
        self._position = start + 1
        end = start + len(raw)
        if to_anchor_end:
            end = anchor_end(self._parsed, start, end)
        return self._original[self._offset(start) : self._offset(end)]

    def _offset(self, position: int) -> int:
        return position + bisect_left(self._shortened_at, position)


def _group(selector: str, *fields: str) -> tuple[str, list[tuple[str, str]]]:
    return selector, [(field, field) for field in fields]


_META_ATTRIBUTES = ("name", "content", "charset", "http-equiv", "property", "scheme")
# A tag's name as a field gives the element's source.
_GROUPS = {
    AHREF: _group("a[href]", "./@href", "./@title", READABLE_TEXT, "a"),
    IMAGE: _group("img", "./@src", "./@alt", "./@title", "img"),
    LINK: _group("link", "./@href", "./@rel"),
    META: _group("meta", *(f"./@{name}" for name in _META_ATTRIBUTES), "meta"),
    SCRIPT: _group("script[src]", "./@src"),
}


class TooManyElements(Exception):
    pass


def find_elements(html: Html, tables: Sequence[Table]) -> dict[Table, Matches]:
    """Match all tables in one pass. Anchors that lie too deep inside each other are left out."""
    safe = [table for table in tables if table is not AHREF or not _has_deep_anchors(html)]
    groups = [_GROUPS[table] for table in safe]
    found = frostwork.extract_grouped(html.utf8, [], groups, "utf-8")[1] if groups else []
    return dict(zip(safe, found, strict=True))


def elements_of(table: Table, html: Html, found: Matches | None) -> list[Element]:
    if found is None:
        raise TooManyElements(limit_exceeded("child_bytes", "too many anchors inside each other"))
    if len(found) > limits().child_rows:
        raise TooManyElements(limit_exceeded("child_rows", f"{len(found):,} elements"))
    if table is AHREF:
        return _anchors(html, found)
    elements: list[Element] = [[values[0] if values else None for values in each] for each in found]
    if table in (IMAGE, META) and elements and b"\r" in html.utf8:
        source = Source(html.utf8)
        for element in elements:
            element[-1] = source.exact(element[-1])
    if table is not META:
        for element in elements:
            element.insert(1, None if element[0] is None else html.base.absolute(element[0]))
    return elements


def asset_url(table: Table, element: Element) -> str | None:
    """Return what to fetch for an element: its URL, or the attribute's text if that is not a valid
    one.
    """
    written, absolute = element[:2]
    if not (written and written.strip()):
        return None
    if table is LINK and not _FETCHED_RELATIONS.search(element[2] or ""):
        return None
    url: str = absolute or written
    return url if url.startswith("data:") else url.partition("#")[0]


def _anchors(html: Html, found: Matches) -> list[Element]:
    absolute = html.base.absolute
    anchors: list[Element] = [
        [href[0], absolute(href[0]), title[0] if title else None, fold_space("".join(text)), raw[0]]
        for href, title, text, raw in found
    ]
    # Most anchors are two tags around plain text, and need no second look.
    marked_up = [each for each in anchors if each[4].count("<") != 2 or each[4][-4:] != "</a>"]
    if b"\r" in html.utf8 or not all(_is_whole(anchor[4]) for anchor in marked_up):
        _restore_anchors(anchors, Source(html.utf8))
    for anchor in marked_up:
        if anchor[3] and has_blocks(anchor[4]):
            anchor[3] = inner_text(anchor[4])
    return anchors


def _has_deep_anchors(html: Html) -> bool:
    """Tell whether anchors nest too deeply.

    Each anchor's Raw holds those inside it, so deep nesting would fill the memory.
    """
    most = 4 * limits().child_bytes // max(len(html.utf8), 1)
    if html.link_count <= most:
        return False
    return len(_NESTED_ANCHORS.extract(html.utf8, "utf-8").get_all("hrefs")) > most


def _is_whole(raw: str) -> bool:
    """Tell whether the only anchor tag after the first is the end tag, at the end."""
    edge = _ANCHOR_EDGE.search(raw, 1)
    return edge is not None and edge[0][1] == "/" and edge.end() == len(raw)


def _restore_anchors(anchors: list[Element], source: Source) -> None:
    for anchor in anchors:
        is_cut = not _is_whole(anchor[4])
        anchor[4] = source.exact(anchor[4], to_anchor_end=is_cut)
        if is_cut:
            anchor[3] = inner_text(anchor[4])
