"""The rows of the child tables that come from a page's elements."""

import re
from collections.abc import Callable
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

_ANCHOR_EDGE = re.compile(r"</?a[\s/>]", re.IGNORECASE)
_FETCHED_RELATIONS = re.compile(
    r"(^|\s)(stylesheet|manifest|preload|modulepreload|\S*icon(-precomposed)?)(\s|$)", re.IGNORECASE
)
_NESTED_ANCHORS = frostwork.Page().field_all("hrefs", "a[href] a[href] a[href] a[href]::attr(href)")


class TooManyElements(Exception):
    pass


def elements_of(table: Table, html: Html) -> list[Element]:
    return _READERS[table](html)


def asset_url(table: Table, element: Element) -> str | None:
    """What to fetch for an element: its URL, or the attribute's text if that is not a valid one."""
    written, absolute = element[:2]
    if not (written and written.strip()):
        return None
    if table is LINK and not _FETCHED_RELATIONS.search(element[2] or ""):
        return None
    url: str = absolute or written
    return url if url.startswith("data:") else url.partition("#")[0]


def _find(html: Html, selector: str, *fields: str) -> list[list[list[str]]]:
    """For each match and each field, the values found."""
    group = (selector, [(field, field) for field in fields])
    found: list[list[list[str]]] = frostwork.extract_grouped(html.utf8, [], [group], "utf-8")[1][0]
    if len(found) > limits().child_rows:
        raise TooManyElements(past("child_rows", f"{len(found):,} elements"))
    return found


def _attributes(html: Html, selector: str, *names: str, raw: bool = False) -> list[Element]:
    fields = [f"./@{name}" for name in names] + ([selector] if raw else [])
    elements: list[Element] = [
        [values[0] if values else None for values in found]
        for found in _find(html, selector, *fields)
    ]
    if raw and elements and b"\r" in html.utf8:
        source = Source(html.utf8)
        for element in elements:
            element[-1] = source.exact(element[-1])
    return elements


def _with_absolute(html: Html, elements: list[Element]) -> list[Element]:
    for element in elements:
        element.insert(1, None if element[0] is None else html.base.absolute(element[0]))
    return elements


def _anchors(html: Html) -> list[Element]:
    _refuse_deep_nesting(html)
    found = _find(html, "a[href]", "./@href", "./@title", READABLE_TEXT, "a")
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


def _refuse_deep_nesting(html: Html) -> None:
    """Each anchor's Raw holds those inside it, so deep nesting would fill the memory."""
    most = 4 * limits().child_bytes // max(len(html.utf8), 1)
    if html.link_count > most:
        nested = len(_NESTED_ANCHORS.extract(html.utf8, "utf-8").get_all("hrefs"))
        if nested > most:
            raise TooManyElements(past("child_bytes", f"{nested:,} anchors inside each other"))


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


_READERS: dict[Table, Callable[[Html], list[Element]]] = {
    AHREF: _anchors,
    IMAGE: lambda html: _with_absolute(
        html, _attributes(html, "img", "src", "alt", "title", raw=True)
    ),
    LINK: lambda html: _with_absolute(html, _attributes(html, "link", "href", "rel")),
    META: lambda html: _attributes(
        html, "meta", "name", "content", "charset", "http-equiv", "property", "scheme", raw=True
    ),
    SCRIPT: lambda html: _with_absolute(html, _attributes(html, "script[src]", "src")),
}
