"""The rows of the child tables that come from a page's elements."""

import re
from collections.abc import Sequence
from typing import Any

import frostwork

from marshal_crawl.extract.anchors import READABLE_TEXT, has_blocks, inner_text
from marshal_crawl.extract.html import Html
from marshal_crawl.extract.source import Source
from marshal_crawl.extract.text import fold_space
from marshal_crawl.model.limits import limits, past
from marshal_crawl.model.tables import AHREF, IMAGE, LINK, META, SCRIPT, Table

# The values of `Table.element_fields`, in that order.
Element = list[Any]
# For each element and each of its fields, the values found.
Matches = list[list[list[str]]]

_ANCHOR_EDGE = re.compile(r"</?a[\s/>]", re.IGNORECASE)
_FETCHED_RELATIONS = re.compile(
    r"(^|\s)(stylesheet|manifest|preload|modulepreload|\S*icon(-precomposed)?)(\s|$)", re.IGNORECASE
)
_NESTED_ANCHORS = frostwork.Page().field_all("hrefs", "a[href] a[href] a[href] a[href]::attr(href)")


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
    """In one pass for all tables. Anchors that lie too deep inside each other are left out."""
    safe = [table for table in tables if table is not AHREF or not _has_deep_anchors(html)]
    groups = [_GROUPS[table] for table in safe]
    found = frostwork.extract_grouped(html.utf8, [], groups, "utf-8")[1] if groups else []
    return dict(zip(safe, found, strict=True))


def elements_of(table: Table, html: Html, found: Matches | None) -> list[Element]:
    if found is None:
        raise TooManyElements(past("child_bytes", "too many anchors inside each other"))
    if len(found) > limits().child_rows:
        raise TooManyElements(past("child_rows", f"{len(found):,} elements"))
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
    """What to fetch for an element: its URL, or the attribute's text if that is not a valid one."""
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
    """Each anchor's Raw holds those inside it, so deep nesting would fill the memory."""
    most = 4 * limits().child_bytes // max(len(html.utf8), 1)
    if html.link_count <= most:
        return False
    return len(_NESTED_ANCHORS.extract(html.utf8, "utf-8").get_all("hrefs")) > most


def _is_whole(raw: str) -> bool:
    """Whether the only anchor tag after the first is the end tag, at the end."""
    edge = _ANCHOR_EDGE.search(raw, 1)
    return edge is not None and edge[0][1] == "/" and edge.end() == len(raw)


def _restore_anchors(anchors: list[Element], source: Source) -> None:
    for anchor in anchors:
        is_cut = not _is_whole(anchor[4])
        anchor[4] = source.exact(anchor[4], to_anchor_end=is_cut)
        if is_cut:
            anchor[3] = inner_text(anchor[4])
