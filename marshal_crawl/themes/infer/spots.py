"""Find the spots where a page shows a value: a text, an element, an attribute or a JSON key."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from marshal_crawl.extract.fields import FieldReader
from marshal_crawl.extract.json_data import Json
from marshal_crawl.extract.selectors import Match, Scope, SelectorError, compile_selector
from marshal_crawl.extract.tree import ExtractionError
from marshal_crawl.model.themes.theme import Field, FieldType, Selector
from marshal_crawl.themes.infer.json_lists import jmespath_of
from marshal_crawl.themes.infer.page import Element, Page

_NOT_DATA = frozenset(("class", "style", "rel", "type", "role", "target", "width", "height"))
_LINK_ATTRIBUTE = re.compile("href|src|url|link|original|content|poster")
_PLAIN_KEY = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_AS_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--", "\u00ad\u200b\u200e")
# An element with more text is read only when a value of about its length is looked for.
_LONGEST_INDEXED = 200
_LONGEST_TYPED = 80
_MOST_ITEMS = 10
_DEEPEST_KEY = 12


@dataclass(frozen=True, eq=False, slots=True)
class Spot:
    """A text node if it has a `number`, else an attribute, a JSON value or a whole element."""

    text: str
    # The element that it is or lies directly in. JSON has none.
    element: Element | None = None
    # A text node's place among the page's, and how many of its element's children precede it.
    number: int | None = None
    position: int = 0
    attribute: str | None = None
    path: str | None = None
    # A text node as it stands in the page.
    raw: str = ""


def comparable(value: Any) -> Hashable:
    """Return a value without what a person would type differently: case, spaces, quote marks."""
    if isinstance(value, list):
        return tuple(map(comparable, value))
    if not isinstance(value, str):
        return value if isinstance(value, Hashable) else None
    plain = value if value.isascii() else unicodedata.normalize("NFKC", value).translate(_AS_TYPED)
    return "".join(plain.casefold().split())


class Sample:
    """A page with its text nodes in order, and an index of what it shows."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.reader = FieldReader(page.tree, page.url, page.encoding)
        self.texts: list[Spot] = []
        self._spans: dict[Element, range] = {}
        self._indexes: dict[Field, dict[Hashable, list[Spot]]] = {}
        if page.tree.json is None:
            self._read_texts()
        self.whole = Region(self, page.root.node, page.root, len(page.elements))

    def span(self, element: Element) -> range:
        """Return the numbers of the text nodes in an element."""
        return self._spans.get(element, range(0))

    def numbers(self, spot: Spot) -> range:
        """Return the numbers of a spot's text nodes."""
        if spot.number is not None:
            return range(spot.number, spot.number + 1)
        return self.span(spot.element) if spot.element else range(0)

    def texts_of(self, spot: Spot) -> list[Spot]:
        numbers = self.numbers(spot)
        return self.texts[numbers.start : numbers.stop]

    def value(self, field: Field, match: Match) -> Any:
        """Return what a field makes of one match, or None."""
        try:
            return self.reader.value(field, [match])
        except ExtractionError:
            return None

    def showing(self, field: Field, value: Any) -> list[Spot]:
        """Return the page's spots that read as a value, in the order of their elements."""
        kind = replace(field, name="", selector=Selector(), many=False)
        if kind not in self._indexes:
            index = self._indexes[kind] = defaultdict(list)
            for spot in self.spots:
                if _may_hold(kind, spot):
                    index[comparable(self.value(kind, spot.text))].append(spot)
        return self._indexes[kind].get(comparable(value), [])

    @cached_property
    def spots(self) -> list[Spot]:
        found = list(self.texts)
        for element in self.page.elements if self.page.tree.json is None else ():
            if len(self.span(element)) > 1 and element.size <= _LONGEST_INDEXED:
                found.append(Spot(element.text, element))
            found += [
                Spot(text, element, attribute=name)
                for name, text in element.attributes.items()
                if text and name not in _NOT_DATA and _PLAIN_KEY.fullmatch(name.replace("-", "_"))
            ]
        return sorted(found, key=_index_of)

    def _read_texts(self) -> None:
        # Each entry is a text node to add, an element to open, or one to close with its first text.
        waiting: list[Spot | Element | tuple[Element, int]] = [self.page.root]
        while waiting:
            match waiting.pop():
                case Spot() as spot:
                    self.texts.append(replace(spot, number=len(self.texts)))
                case Element() as element if element.size:
                    waiting.append((element, len(self.texts)))
                    waiting += reversed(_contents(element))
                case (element, first):
                    self._spans[element] = range(first, len(self.texts))


@dataclass(frozen=True, eq=False)
class Region:
    """Where one record lies: a page, a match of `each`, or an item of a JSON array."""

    sample: Sample
    scope: Scope
    element: Element | None = None
    # The index of the first element beyond it. A record such as `dt`, `dd` goes on past its match.
    end: int = 0

    def read(self, field: Field) -> Any:
        """Return a field's value here; None also where reading it would fail."""
        try:
            return self.sample.reader.read(field, compile_selector(field.selector), self.scope)
        except (ExtractionError, SelectorError):
            return None

    def holds(self, spot: Spot) -> bool:
        return self.element is not None and self.element.index <= _index_of(spot) < self.end

    def showing(self, field: Field, value: Any) -> list[Spot]:
        """Return the spots that read as a value under a field's type."""
        single, wanted = replace(field, many=False), comparable(value)
        found = self._among(self.sample.showing(field, value))
        others = [*self.json_spots, *self._long_spots(len(str(value)))]
        return found + [
            s for s in others if comparable(self.sample.value(single, s.text)) == wanted
        ]

    def containing(self, text: str) -> list[Spot]:
        """Return the spots that show a text as a part of theirs, the shortest first."""
        part = part_pattern(text)
        spots = [*self._among(self.sample.spots), *self.json_spots]
        found = [spot for spot in spots if part.search(spot.text)]
        return sorted(found, key=lambda spot: (spot.attribute is not None, len(spot.text)))

    @property
    def texts(self) -> list[Spot]:
        return self.sample.texts_of(Spot("", self.element))

    @cached_property
    def json_spots(self) -> list[Spot]:
        tree = self.sample.page.tree
        if isinstance(self.scope, Json):
            return list(_leaves(self.scope.value))
        if tree.json is not None:
            return list(_leaves(tree.json))
        return [spot for each in tree.linked_data(self.scope) for spot in _typed_leaves(each)]

    def _among(self, spots: list[Spot]) -> list[Spot]:
        if self.element is None:
            return []
        first, end = (bisect_left(spots, n, key=_index_of) for n in (self.element.index, self.end))
        return spots[first:end]

    def _long_spots(self, length: int) -> list[Spot]:
        if self.element is None or length < _LONGEST_INDEXED // 2:
            return []
        elements = self.sample.page.elements[self.element.index : self.end]
        sizes = range(max(length // 2, _LONGEST_INDEXED + 1), length * 2)
        return [Spot(each.text, each) for each in elements if each.size in sizes]


def regions_of(sample: Sample, each: Selector | None) -> list[Region]:
    """Return a region for each match of `each`; with none, the whole page."""
    if each is None:
        return [sample.whole]
    page = sample.page
    matches = compile_selector(each)(page.tree, page.tree.root)
    scopes = [match for match in matches if not isinstance(match, str)]
    elements = [None if isinstance(scope, Json) else page.of(scope) for scope in scopes]
    regions = []
    for scope, element, following in zip(scopes, elements, [*elements[1:], None], strict=False):
        end = element.end if element else 0
        if element and element.parent:
            is_sibling = following and following.parent is element.parent
            end = following.index if following and is_sibling else element.parent.end
        regions.append(Region(sample, scope, element, end))
    return regions


def part_pattern(text: str) -> re.Pattern[str]:
    """Return a pattern that finds a text inside another, but not inside a word or a number."""
    words = r"\s*".join(map(re.escape, text.split()))
    before = r"(?<!\d)(?<!\d[.,])" if text[0].isdigit() else r"(?<![a-z])" * text[0].isalpha()
    after = r"(?![.,]?\d)" if text[-1].isdigit() else r"(?![a-z])" * text[-1].isalpha()
    return re.compile(before + words + after, re.IGNORECASE)


def _leaves(data: Any, path: tuple[str | int, ...] = ()) -> Iterator[Spot]:
    """Yield the values of a JSON value, and of the first items of its arrays."""
    if isinstance(data, dict | list) and len(path) < _DEEPEST_KEY:
        items = data.items() if isinstance(data, dict) else enumerate(data[:_MOST_ITEMS])
        for key, value in items:
            yield from _leaves(value, (*path, key))
    elif data is not None:
        yield Spot(Json(data).text, path=jmespath_of(path) or "@")


def _typed_leaves(linked: dict[str, Any]) -> Iterator[Spot]:
    """Yield the values of a JSON-LD object, by their keys alone and by its type too."""
    kind = linked.get("@type")
    for spot in _leaves({key: value for key, value in linked.items() if key[:1] != "@"}):
        yield spot
        if isinstance(kind, str) and kind.isalnum():
            yield replace(spot, path=f"""[?"@type"=='{kind}'].{spot.path}""")


def _contents(element: Element) -> list[Spot | Element]:
    """Return an element's children and its texts, which comments do not part."""
    contents: list[Spot | Element] = []
    raw, position = "", 0
    for node in [*element.node.iter(include_text=True), None]:
        if node is not None and not node.is_element_node:
            raw += node.text_content or ""
            continue
        if text := " ".join(raw.split()):
            contents.append(Spot(text, element, position=position, raw=raw))
        contents += element.children[position : position + 1]
        raw, position = "", position + 1
    return contents


def _may_hold(field: Field, spot: Spot) -> bool:
    if field.type in (FieldType.URL, FieldType.FILE):
        return bool(_LINK_ATTRIBUTE.search(spot.attribute or "")) or spot.text.startswith("http")
    if field.type in (FieldType.NUMBER, FieldType.DATE) and field.regex is None:
        is_link = spot.attribute in ("href", "src")
        return len(spot.text) <= _LONGEST_TYPED and not is_link and any(map(str.isdigit, spot.text))
    return True


def _index_of(spot: Spot) -> int:
    return spot.element.index if spot.element else -1
