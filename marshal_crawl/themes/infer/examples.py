"""Learn a field's selector from one example of its value.

The example's page gives the candidates. Other pages of its kind, or the list's other records, then
show which of them hold: those whose values there look like the example and follow the same label.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from statistics import fmean

from marshal_crawl.errors import BadInput
from marshal_crawl.model.themes.fields_file import name_problem
from marshal_crawl.model.themes.theme import Extraction, Field, FieldType, Selector
from marshal_crawl.model.urls import WEB_SCHEMES
from marshal_crawl.themes.infer.candidates import Candidate, candidates, partial_candidates
from marshal_crawl.themes.infer.css import selector_for_all
from marshal_crawl.themes.infer.json_lists import json_lists
from marshal_crawl.themes.infer.labels import is_marked_as_label, label_before
from marshal_crawl.themes.infer.page import Element, Page
from marshal_crawl.themes.infer.spots import (
    Region,
    Sample,
    Spot,
    comparable,
    regions_of,
)

_MOST_SPOTS = 10
_MOST_PARTIAL_SPOTS = 4
_MOST_COMPARED = 12
# An example of so many words that only begins a text stands for all of it.
_WORDS_OF_AN_OPENING = 6
_CELL_TAGS = frozenset(("td", "th", "dd", "span", "b", "i", "strong"))
_MENU_TAGS = frozenset(("nav", "footer", "aside", "select"))
_PLAIN_NUMBER = re.compile(r"(\d{1,15})(?:[.,](\d+))?")
# For each decimal mark: the marks between thousands, and an amount less the zeros at its end.
_AMOUNTS = {
    ".": (",", r"(?<!\d)(?<!\d[.,])(-?\d+(?:,\d{3})*(?:\.\d*[1-9])?)\.?0*(?![.,]?\d)"),
    ",": (". ", r"(?<!\d)(?<!\d[.,])(-?\d+(?:[. ]\d{3})*(?:,\d*[1-9])?),?0*(?![.,]?\d)"),
}


class NotShown(BadInput):
    """The pages do not show what a theme was to be learned from."""


def read_examples(arguments: Iterable[str]) -> dict[str, str]:
    """Return the values of `NAME=VALUE` arguments by their names."""
    examples: dict[str, str] = {}
    for argument in arguments:
        name, equals, value = (part.strip() for part in argument.partition("="))
        if not (name and equals and value):
            raise BadInput(f"Write an example as NAME=VALUE, not as {argument[:100]!r}.")
        if name in examples:
            raise BadInput(f"{name} has two examples. Give one for each field.")
        examples[name] = value
    return examples


def learn_fields(pages: Sequence[Page], examples: Mapping[str, str]) -> tuple[Field, ...]:
    """Return a field for each example. A page has one record; the first shows the values."""
    first, *others = (Sample(page).whole for page in pages)
    _require_shown(first, examples)
    comparison = Comparison(first, others)
    return tuple(_learn(comparison, name, value) for name, value in examples.items())


def learn_list(page: Page, examples: Mapping[str, str], eaches: Sequence[Selector]) -> Extraction:
    """Return what takes the list that shows the examples, or else the page as one record."""
    sample = Sample(page)
    _require_shown(sample.whole, examples, on_a_list=True)
    arrays = (each for each, _ in json_lists(page.tree.json))
    for each in chain(eaches, arrays, _repeats_around(sample, examples)):
        regions = regions_of(sample, each)
        showing = {name: _regions_showing(regions, value) for name, value in examples.items()}
        if len(regions) < 2 or not all(showing.values()):
            continue
        # The examples are mostly of one record, but need not be.
        shown = Counter(region for some in showing.values() for region in some)
        others = regions[:: len(regions) // _MOST_COMPARED + 1]
        fields = []
        for name, value in examples.items():
            own = max(showing[name], key=shown.__getitem__)
            comparison = Comparison(own, [region for region in others if region is not own])
            fields.append(_best(comparison, name, value))
        learned = tuple(filter(None, fields))
        # The rows of a table of facts repeat too, but each of them shows another field.
        filled = [sum(r.read(field) is not None for field in learned) for r in regions]
        records = sum(2 * count > len(learned) or count > 1 for count in filled)
        if len(learned) == len(examples) and records >= (
            2 if each in eaches else max(2, len(regions) / 3)
        ):
            return Extraction(each, learned)
    return Extraction(None, learn_fields([page], examples))


class Comparison:
    """The region that shows a value, and others of its kind."""

    def __init__(self, own: Region, others: Sequence[Region]) -> None:
        self.own, self.others = own, others
        self._texts = Counter(text for other in others for text in {t.text for t in other.texts})
        self._labels = {t.text for t in own.texts if is_marked_as_label(t)}

    def is_fixed(self, text: str) -> bool:
        """Return whether a text may belong to the template, and not to one record."""
        return text in self._labels or 2 * self._texts[text] >= len(self.others)

    def best(self, found: Sequence[Candidate], example: str) -> Field:
        """Return the candidate that costs least and holds best in the other regions."""
        values = {each.field: [other.read(each.field) for other in self.others] for each in found}
        # For each other region, the spots of the example that lead to each value there.
        votes: list[dict[Hashable, set[Spot]]] = [defaultdict(set) for _ in self.others]
        for each in found:
            for vote, value in zip(votes, values[each.field], strict=True):
                vote[comparable(value)].add(each.spot)
        spots = len({each.spot for each in found})

        def merit(each: Candidate) -> float:
            gains = [
                self._plausibility(each, example, other, value)
                + 0.4 * len(vote[comparable(value)]) / spots
                if value
                else 0.0
                for other, vote, value in zip(self.others, votes, values[each.field], strict=True)
            ]
            return fmean(gains or [0]) - each.cost - self._spot_cost(each, example)

        return max(found, key=merit).field

    def _plausibility(self, each: Candidate, example: str, other: Region, value: str) -> float:
        if value.endswith(":") and not example.endswith(":"):
            return -1.0
        # The same value again may be right, but is also what a menu would give.
        gain = 0.6 + (
            0.4 if comparable(value) == comparable(example) else _likeness(example, value)
        )
        label = label_before(self.own.sample, each.spot)
        if label and not each.field.regex and not each.spot.attribute and self.own.holds(label):
            spots = other.showing(each.field, value)
            before = (label_before(other.sample, spot) for spot in spots)
            labels = [text for text in before if text]
            if any(text.text == label.text for text in labels):
                gain += 0.15
            elif is_marked_as_label(label) and any(map(is_marked_as_label, labels)):
                return -0.5
        return gain

    def _spot_cost(self, each: Candidate, example: str) -> float:
        element = each.spot.element
        around = [element, *element.ancestors()] if element else []
        cost = 0.3 * any(one.tag in _MENU_TAGS for one in around if self.own.holds(Spot("", one)))
        cost += 0.1 * (element.index / len(element.page.elements) if element else 0)
        cost -= 0.25 * any(one.tag == "h1" for one in around)
        cost += 0.1 * (example not in each.spot.text and each.field.type is FieldType.TEXT)
        words = [word for word in re.findall("[a-z]+", each.field.name.lower()) if len(word) > 2]
        return cost - 0.15 * any(word in str(each.field.selector).lower() for word in words)


def _learn(comparison: Comparison, name: str, value: str) -> Field:
    if field := _best(comparison, name, value):
        return field
    raise BadInput(f"No selector was found for {name}. Give all of the text around {value!r}.")


def _best(comparison: Comparison, name: str, value: str) -> Field | None:
    own, field = comparison.own, _field_for(name, value)
    value = " ".join(value.split())
    found = [
        each
        for spot in _most_telling(own.showing(field, value))
        for each in candidates(own, spot, field, value, comparison.is_fixed)
    ]
    if not any(each.spot.attribute is None for each in found):
        for spot in own.containing(value)[:_MOST_PARTIAL_SPOTS]:
            if spot.text.startswith(value) and len(value.split()) >= _WORDS_OF_AN_OPENING:
                found += candidates(own, spot, field, spot.text, comparison.is_fixed)
            elif comparable(spot.text) != comparable(value):
                found += partial_candidates(own, spot, field, value, comparison.is_fixed)
    if not found:
        for amount, text in _as_amounts(name, value):
            for spot in _most_telling(own.showing(amount, text)):
                found += candidates(own, spot, amount, text, comparison.is_fixed)
    return comparison.best(found, value) if found else None


def _as_amounts(name: str, value: str) -> Iterator[tuple[Field, str]]:
    """Yield the fields and texts by which a number may be found, as `189` is in `$189.00`."""
    if not (number := _PLAIN_NUMBER.fullmatch(value.strip())):
        return
    whole, fraction = int(number[1]), (number[2] or "").rstrip("0")
    for mark, (separators, pattern) in _AMOUNTS.items():
        field = Field(name, Selector(), regex=re.compile(pattern))
        for digits in dict.fromkeys(f"{whole:,}".replace(",", each) for each in ("", *separators)):
            yield field, digits + (fraction and mark + fraction)


def _amount_spots(region: Region, value: str) -> list[Spot]:
    return [spot for each in _as_amounts("", value) for spot in region.showing(*each)]


def _field_for(name: str, value: str) -> Field:
    """Return a field with no selector yet. A whole URL may be that of a relative link."""
    return Field(
        name, Selector(), FieldType.URL if value.startswith(WEB_SCHEMES) else FieldType.TEXT
    )


def _most_telling(spots: list[Spot]) -> list[Spot]:
    return sorted(spots, key=lambda spot: spot.attribute not in (None, "content"))[:_MOST_SPOTS]


def _spots(region: Region, value: str) -> list[Spot]:
    field = _field_for("", value)
    return region.showing(field, value) or region.containing(value) or _amount_spots(region, value)


def _regions_showing(regions: list[Region], value: str) -> list[Region]:
    field = _field_for("", value)
    whole = [region for region in regions if region.showing(field, value)]
    partly = whole or [region for region in regions if region.containing(value)]
    return partly or [region for region in regions if _amount_spots(region, value)]


def _require_shown(page: Region, examples: Mapping[str, str], *, on_a_list: bool = False) -> None:
    # The spots of a JSON page hold only the first items of its arrays.
    arrays = json_lists(page.sample.page.tree.json) if on_a_list else ()
    items = [item for each, _ in arrays for item in regions_of(page.sample, each)]
    for name, value in examples.items():
        if problem := name_problem(name):
            raise BadInput(problem)
        if not value.strip():
            raise BadInput(f"The example of {name} is empty. Write it as {name}=VALUE.")
        if not any(_spots(region, value) for region in (page, *items)):
            raise NotShown(
                f"{page.sample.page.url} does not show {value[:200]!r}, the example of {name}. "
                "Copy the value from that page."
            )


def _repeats_around(sample: Sample, examples: Mapping[str, str]) -> Iterator[Selector]:
    """Yield selectors for the elements that hold the examples and repeat, the innermost first."""
    spots = [_spots(sample.whole, value)[:_MOST_SPOTS] for value in examples.values()]
    elements = [[spot.element for spot in some if spot.element] for some in spots]

    def holds_all(element: Element) -> bool:
        return all(any(map(element.contains, some)) for some in elements)

    repeats = []
    for start in min(elements, key=len):
        for element in (start, *start.ancestors()):
            parent = element.parent
            if parent and element.tag not in _CELL_TAGS and holds_all(parent):
                same = alike(element)
                # Of elements that wrap one another, the outermost is the record.
                if len(same) > len(alike(parent)):
                    repeats.append((not holds_all(element), same))
    # A record may also be a row of siblings, such as `dt` and `dd`.
    for _, same in sorted(repeats, key=lambda each: each[0]):
        yield Selector(selector_for_all(sample.page, same))


def alike(element: Element) -> list[Element]:
    """Return the elements that lie as this one does: in ancestors of the same tags and classes."""
    level = [element.page.root]
    for each in [*reversed(list(element.ancestors())), element][1:]:
        name = each.classes[:1] if each is not element else ()
        level = [
            child
            for parent in level
            for child in parent.children
            if child.tag == each.tag and set(name) <= set(child.classes)
        ]
    return level


def _likeness(example: str, value: str) -> float:
    """Return how much a value looks like the example, from 0 to 1."""
    lengths = sorted((len(example), len(value)))
    marks = [set(re.sub(r"\d", "0", re.sub(r"[^\W\d]", "a", text))) for text in (example, value)]
    digits = [sum(map(str.isdigit, text)) / len(text) for text in (example, value)]
    shared = len(marks[0] & marks[1]) / len(marks[0] | marks[1])
    return (min(1, 2 * lengths[0] / lengths[1]) + shared + 1 - abs(digits[0] - digits[1])) / 3
