"""Parse a page into the tree that a browser builds, for CSS and for XPath."""

import re
from collections import Counter
from functools import cached_property, lru_cache

from lxml import etree
from selectolax.lexbor import LexborHTMLParser, LexborNode

from marshal_crawl.errors import MarshalError
from marshal_crawl.model.limits import limit_exceeded, limits

Element = etree._Element
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NOT_IN_NAME = re.compile(r"^[^A-Za-z_]|[^\w.-]", re.ASCII)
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
    def __init__(self, utf8: bytes) -> None:
        self._parser = LexborHTMLParser(utf8)
        root = self._parser.root
        assert root is not None
        self.root: LexborNode = root

    @cached_property
    def mirror(self) -> "Mirror":
        return Mirror(self.root)


class Mirror:
    """The same tree in lxml, which has XPath. lxml's own parser would build another one."""

    def __init__(self, root: LexborNode) -> None:
        top = etree.Element("html", _attributes(root))
        self.nodes: dict[Element, LexborNode] = {top: root}
        self.elements: dict[int, Element] = {root.mem_id: top}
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
    """The text nodes directly in these elements. Both are in document order."""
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
    """HTML allows names, such as `@click` and `o:p`, that XML does not."""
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
