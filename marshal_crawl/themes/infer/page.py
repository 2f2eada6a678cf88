"""Model a page as inference sees it: its elements in order, with their text and their classes."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from selectolax.lexbor import LexborNode

from marshal_crawl.extract.links import Base
from marshal_crawl.extract.tree import bounded_tree
from marshal_crawl.extract.visible import folded_text

HEADINGS = frozenset(("h1", "h2", "h3", "h4", "h5", "h6"))
CONTROLS = frozenset(("button", "select", "label", "textarea"))
# Between two words of a name such as `unitPrice`.
CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
# What these hold is no text of the page.
_OPAQUE = frozenset(
    [
        "audio",
        "canvas",
        "datalist",
        "iframe",
        "noscript",
        "script",
        "style",
        "svg",
        "template",
        "title",
        "video",
    ]
)
_IDENTIFIER = re.compile(r"-?[^\W\d][\w-]*")
# What a class says of one element's place or state, and so not of the next one's.
_STATE = re.compile(
    r"(?:^|[-_])(?:active|selected|current|first|last|odd|even|alt\d?|open|hover|focus|loaded"
    r"|loading|lazy\w*|animated?|visible|hidden|disabled|sticky)(?:$|[-_])|^(?:is|has|no)-",
    re.IGNORECASE,
)
# Made by a build tool or from a record's id: the next release or record has another.
_GENERATED = re.compile(
    r"\d{3}|[-_]\d+$|\d[a-zA-Z]+\d|[a-zA-Z]\d+[a-zA-Z]|^(?:css|sc|jsx|svelte|ng)-|^_|[a-z][A-Z]{2}[a-z]"
    r"|(?:^|_)[a-z]{1,2}[A-Z][a-z]?[A-Z]"
)
# How a CSS framework lays an element out, which says nothing of what it holds.
_LAYOUT = re.compile(
    r"-?(?:[mp][trblxyse]?|[whzdf]|g[xy]?|col|gap|span|xs|sm|md|lg|xl|small|medium|large|text|font"
    r"|bg|border|rounded|shadow|flex|grid|items|justify|align|self|order|offset|pull|push|float"
    r"|space|leading|tracking|overflow|opacity|min|max|top|left|right|bottom|inset|line|object"
    r"|aspect|cursor|transition|duration|whitespace|lh|sr|sans|tw|uk|u|fa|color)-.*"
    r"|[a-z]{1,4}\d+|flex|grid|block|inline(?:-.*)?|relative|absolute|clear(?:fix)?|cf|left|right"
    r"|center|bold|small|large|truncate|uppercase|underline|border|rounded|shadow|group|ui|col"
    r"|columns?|[a-z]{1,2}"
)


@lru_cache(maxsize=16384)
def is_stable(name: str) -> bool:
    """Return whether a class or id says what its element is, and so is likely to last."""
    return not (_STATE.search(name) or _GENERATED.search(name) or _LAYOUT.fullmatch(name))


@lru_cache(maxsize=16384)
def _classes(attribute: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    usable = [name for name in dict.fromkeys(attribute.split()) if _IDENTIFIER.fullmatch(name)]
    stable = tuple(filter(is_stable, usable))
    return stable, (*stable, *(n for n in usable if n not in stable and not _STATE.search(n)))


class Element:
    """An element of a page. `page.elements[index:end]` are this element and all inside it."""

    __slots__ = (
        "_text", "all_classes", "attributes", "children", "classes", "end", "index", "node",
        "own_text", "page", "parent", "position", "size", "tag",
    )  # fmt: skip

    def __init__(self, page: "Page", node: LexborNode, parent: "Element | None") -> None:
        self.page, self.node, self.parent = page, node, parent
        self.tag: str = node.tag or ""
        self.attributes = node.attributes
        # The stable classes; and those followed by the others that a selector can name.
        self.classes, self.all_classes = _classes(self.attributes.get("class") or "")
        self.children: list[Element] = []
        self.index = self.end = len(page.elements)
        # Among its parent's children, from 0.
        self.position = len(parent.children) if parent else 0
        # The text directly in it, and the length of all the text in it.
        self.own_text = ""
        self.size = 0
        self._text: str | None = None

    def __repr__(self) -> str:
        return f"<{'.'.join((self.tag, *self.all_classes))} #{self.index}>"

    @property
    def text(self) -> str:
        """Return its text as a field reads it."""
        if self._text is None:
            self._text = folded_text(self.node) if self.children else self.own_text
        return self._text

    @property
    def is_hidden(self) -> bool:
        """Return whether its own attributes hide it. Style sheets are not read."""
        return "hidden" in self.attributes or "display:none" in self.get("style").replace(" ", "")

    def get(self, attribute: str) -> str:
        return (self.attributes.get(attribute) or "").strip()

    def contains(self, other: "Element") -> bool:
        return self.index <= other.index < self.end

    def ancestors(self) -> Iterator["Element"]:
        """Yield its parent first."""
        element = self.parent
        while element:
            yield element
            element = element.parent

    def descendants(self) -> list["Element"]:
        return self.page.elements[self.index + 1 : self.end]

    def subtree(self) -> list["Element"]:
        return self.page.elements[self.index : self.end]

    def sibling(self, offset: int) -> "Element | None":
        place = self.position + offset
        siblings = self.parent.children if self.parent else []
        return siblings[place] if 0 <= place < len(siblings) else None


class Page:
    """A parsed page.

    `utf8` is the page's text; `encoding` is the one that its links are written in.
    """

    def __init__(
        self,
        utf8: bytes,
        url: str,
        encoding: str = "UTF-8",
        headers: Sequence[tuple[str, str]] = (),
    ) -> None:
        self.utf8, self.url, self.encoding, self.headers = utf8, url, encoding, headers
        self.tree = bounded_tree(utf8)
        self.elements: list[Element] = []
        self._read_elements()
        self.root = self.elements[0]
        self._by_node = {element.node.mem_id: element for element in self.elements}

    def of(self, node: LexborNode) -> Element | None:
        """Return a node's element; None for one inside a script, a drawing or the like."""
        return self._by_node.get(node.mem_id)

    def select(self, css: str) -> list[Element]:
        found = {node.mem_id: self.of(node) for node in self.tree.root.css(css)}
        return [element for element in found.values() if element]

    @property
    def has_scripts(self) -> bool:
        """Return whether a browser might show more than this."""
        scripts = (each for each in self.elements if each.tag == "script")
        return self.tree.json is None and any("json" not in each.get("type") for each in scripts)

    def absolute(self, href: str) -> str | None:
        return self._base.absolute(href)

    @cached_property
    def _base(self) -> Base:
        own = Base(self.url, self.encoding)
        bases = self.select("base[href]")
        given = bases and own.absolute(bases[0].get("href"))
        return Base(given.partition("#")[0], self.encoding) if given else own

    def _read_elements(self) -> None:
        waiting: list[tuple[LexborNode, Element | None]] = [(self.tree.root, None)]
        while waiting:
            node, parent = waiting.pop()
            element = Element(self, node, parent)
            self.elements.append(element)
            if parent:
                parent.children.append(element)
            if element.tag in _OPAQUE:
                continue
            texts, inner = [], []
            for child in node.iter(include_text=True):
                if child.is_element_node:
                    inner.append((child, element))
                elif text := child.text_content:
                    texts.append(text)
            element.own_text = " ".join((" " if inner else "").join(texts).split())
            waiting += reversed(inner)
        for element in reversed(self.elements):
            element.size += len(element.own_text)
            element.end = element.children[-1].end if element.children else element.index + 1
            if element.parent:
                element.parent.size += element.size
