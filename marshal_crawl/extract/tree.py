"""Parse a page into the tree that a browser builds, for CSS and for XPath."""

import re
from collections import Counter
from functools import cached_property, lru_cache
from typing import Any

from lxml import etree
from selectolax.lexbor import LexborHTMLParser, LexborNode

from marshal_crawl.errors import MarshalError
from marshal_crawl.extract.html_tables import Grid
from marshal_crawl.extract.json_data import embedded_json, json_body, linked_data
from marshal_crawl.model.limits import limit_exceeded, limits

Element = etree._Element
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NOT_IN_NAME = re.compile(r"^[^A-Za-z_]|[^\w.-]", re.ASCII)
_STARTS_WITH_ROW = re.compile(r"\s*<t(?:r|body)\b", re.IGNORECASE)
_TAG = re.compile(rb"<(/?)([a-z][a-z0-9-]{0,30})", re.IGNORECASE)
_RAW_TEXT = re.compile(rb"<(script|style)\b.*?(?:</\1|\Z)|<!--.*?(?:-->|\Z)", re.I | re.DOTALL)
# These hold nothing, or end where the next of their kind begins.
_NEVER_PILE_UP = frozenset(
    b"""a area base br col dd dt embed hr img input li link meta option p param path source td th
    tr track wbr circle ellipse line polygon polyline rect stop use""".split()
)


class ExtractionError(MarshalError):
    """A page cannot be read without a guess. The message says what the theme must add."""


class Tree:
    """A parsed page. It keeps what selectors derive from it, since each field asks anew."""

    def __init__(self, utf8: bytes) -> None:
        self._parser = LexborHTMLParser(utf8)
        root = self._parser.root
        assert root is not None
        self.root: LexborNode = root
        self._utf8 = utf8
        self._mirror: Mirror | None = None
        self._fragments: dict[str, Tree] = {}
        self._unmirrored = [root]
        self._grids: dict[int, Grid] = {}
        self._linked_data: dict[int, list[dict[str, Any]]] = {}
        self._embedded: dict[str, Any] = {}

    @cached_property
    def json(self) -> Any:
        """Return the page's object or array if the page is JSON, or else None."""
        return json_body(self._utf8)

    @property
    def mirror(self) -> "Mirror":
        self._mirror = self._mirror or Mirror()
        while self._unmirrored:
            self._mirror.add(self._unmirrored.pop())
        return self._mirror

    def fragment(self, html: str) -> LexborNode:
        """Return the root of HTML that the page holds as a JSON string."""
        if html not in self._fragments:
            # Outside a table, the parser drops the tags of rows.
            whole = f"<table>{html}" if _STARTS_WITH_ROW.match(html) else html
            self._fragments[html] = bounded_tree(whole.encode())
            self._unmirrored.append(self._fragments[html].root)
        return self._fragments[html].root

    def grid(self, table: LexborNode) -> Grid:
        if table.mem_id not in self._grids:
            self._grids[table.mem_id] = Grid(table)
        return self._grids[table.mem_id]

    def linked_data(self, element: LexborNode) -> list[dict[str, Any]]:
        if element.mem_id not in self._linked_data:
            self._linked_data[element.mem_id] = linked_data(element)
        return self._linked_data[element.mem_id]

    def embedded_json(self, text: str) -> Any:
        if text not in self._embedded:
            self._embedded[text] = embedded_json(text)
        return self._embedded[text]


class Mirror:
    """The same tree in lxml, which has XPath. lxml's own parser would build another one."""

    def __init__(self) -> None:
        self.nodes: dict[Element, LexborNode] = {}
        self.elements: dict[int, Element] = {}

    def add(self, root: LexborNode) -> None:
        top = etree.Element("html", _attributes(root))
        self.nodes[top], self.elements[root.mem_id] = root, top
        waiting = [(root, top)]
        while waiting:
            node, parent = waiting.pop()
            last = None
            for child in node.iter(include_text=True):
                tag = child.tag or "-"
                if tag[0] != "-":
                    last = etree.SubElement(parent, _name(tag), _attributes(child))
                    self.nodes[last], self.elements[child.mem_id] = child, last
                    waiting.append((child, last))
                elif text := child.text_content:
                    text = _xml_text(text)
                    if last is None:
                        parent.text = (parent.text or "") + text
                    else:
                        last.tail = (last.tail or "") + text


def own_texts(elements: list[LexborNode]) -> list[str]:
    """Return the text nodes directly in these elements. Both are in document order."""
    ids = [element.mem_id for element in elements]
    left, texts = set(ids), []
    for element, mem_id in zip(elements, ids, strict=True):
        if mem_id not in left:
            continue
        # An element may lie inside an earlier one, between two of its texts.
        owners = {mem_id}
        for node in element.traverse(include_text=True):
            if node.mem_id in left:
                left.remove(node.mem_id)
                owners.add(node.mem_id)
            elif (text := node.text_content) and node.parent and node.parent.mem_id in owners:
                texts.append(text)
    return texts


def _attributes(node: LexborNode) -> dict[str, str] | None:
    given = node.attributes
    return {_name(k): _xml_text(v or "") for k, v in given.items()} if given else None


def _xml_text(text: str) -> str:
    return text if text.isprintable() else _NOT_IN_XML.sub(" ", text)


@lru_cache(maxsize=4096)
def _name(name: str) -> str:
    """Make a name fit for XML. HTML allows names, such as `@click` and `o:p`, that XML does not."""
    return _NOT_IN_NAME.sub("_", name)


def bounded_tree(utf8: bytes) -> Tree:
    require_shallow(utf8)
    return Tree(utf8)


def require_shallow(utf8: bytes) -> None:
    if is_too_deep(utf8):
        raise ExtractionError(
            limit_exceeded("nested_elements", "The page has too many elements inside each other")
        )


def is_too_deep(utf8: bytes) -> bool:
    return _nests_deeper_than(utf8, limits().nested_elements)


def _nests_deeper_than(utf8: bytes, most: int) -> bool:
    if utf8.count(b"<") <= most:
        return False
    stack: list[bytes] = []
    is_open: Counter[bytes] = Counter()
    for tag in _TAG.finditer(_RAW_TEXT.sub(b"", utf8)):
        name = tag[2].lower()
        if name in _NEVER_PILE_UP:
            continue
        if not tag[1]:
            stack.append(name)
            is_open[name] += 1
            if len(stack) > most:
                return True
        elif is_open[name]:
            while (closed := stack.pop()) != name:
                is_open[closed] -= 1
            is_open[name] -= 1
    return False
