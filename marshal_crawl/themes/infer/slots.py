"""Line up the parts of a list's records: a slot is the same part in each of them.

A part is known by its label, or by a class or tag that occurs once in a record, and only failing
those by its place. So a record that lacks one part does not shift the others.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from marshal_crawl.themes.infer.css import steps
from marshal_crawl.themes.infer.page import Element

# A record's element, and the siblings that belong to it.
Record = Sequence[Element]

_LABEL = re.compile(r"([^\W\d][^:\uff1a\d]{0,29}?) ?(?::(?=\s|$)|\uff1a)")
_TAGS = re.compile(r"(?<![a-z])(?:tag|category|chip|genre|author|topic)(?:$| )")
_LONGEST_LABEL = 30


@dataclass(eq=False)
class Slot:
    """The same part of each record.

    `found` has the elements of each record that has any. `block` says in which of its blocks.
    """

    block: int
    label: str | None
    found: dict[int, list[Element]] = field(default_factory=dict)

    @cached_property
    def firsts(self) -> dict[int, Element]:
        return {number: elements[0] for number, elements in self.found.items()}

    @cached_property
    def sample(self) -> Element:
        elements = list(self.firsts.values())
        return elements[len(elements) // 2]

    @cached_property
    def texts(self) -> dict[int, str]:
        return {number: each.text for number, each in self.firsts.items() if each.size}

    @property
    def is_repeated(self) -> bool:
        return any(len(elements) > 1 for elements in self.found.values())


def line_up(records: Sequence[Record]) -> list[Slot]:
    """Return the slots in the order in which a record shows them."""
    names = _Names(records)
    places: dict[Element, Hashable] = {}
    families: dict[Hashable, Slot] = {}
    level = [(n, b, each) for n, record in enumerate(records) for b, each in enumerate(record)]
    slots = []
    while level:
        kin: dict[Hashable, Slot] = {}
        for number, block, element in level:
            label = names.labels.get(element)
            key = (block, names.key(element, places.get(element.parent or element)))
            slot = kin.setdefault(key, Slot(block, label))
            slot.found.setdefault(number, []).append(element)
        for place, slot in (part for each in kin.items() for part in _parted(*each)):
            if (known := families.setdefault(place, slot)) is slot:
                slots.append(slot)
            else:
                # The same class at another depth.
                known.found = dict(sorted((slot.found | known.found).items()))
            places.update((each, place) for elements in slot.found.values() for each in elements)
        level = [(number, block, child) for number, block, e in level for child in e.children]

    def offset(slot: Slot) -> float:
        shares = [
            (each.index - records[n][0].index) / (records[n][-1].end - records[n][0].index)
            for n, each in slot.firsts.items()
        ]
        return sum(shares) / len(shares)

    return sorted(slots, key=offset)


def _label_of(element: Element) -> str | None:
    """Return the words that name an element's value: before it, or at its start with a colon."""
    if not element.size:
        return None
    before = element.sibling(-1)
    if before and 0 < before.size <= _LONGEST_LABEL:
        if (before.tag, element.tag) == ("dt", "dd"):
            return before.text.rstrip(": ")
        if (label := _LABEL.fullmatch(before.text)) and not (element.parent or element).own_text:
            return label[1]
    return inner_label(element)


def inner_label(element: Element) -> str | None:
    if not element.own_text or element.tag == "a":
        return None
    label = _LABEL.match(element.text)
    return label[1] if label and label.end() < len(element.text) else None


def _parted(key: Hashable, slot: Slot) -> Iterator[tuple[Hashable, Slot]]:
    """Yield a slot for each place among like siblings, unless they are a run, such as of tags."""
    counts = Counter(len(elements) for elements in slot.found.values())
    usual, times = counts.most_common(1)[0]
    is_run = times < 0.8 * len(slot.found) or usual > 12
    is_named_as_tags = _TAGS.search(slot.sample.get("class")) or "tag" in slot.sample.get("rel")
    if is_named_as_tags or (
        len(counts) > 1 and ((slot.sample.tag == "p" and usual > 2) or _are_tags(slot))
    ):
        is_run = True
    elif slot.sample.tag in ("td", "div") and max(counts) <= 40:
        is_run = False
    if is_run or max(counts) == 1:
        yield (key, 0), slot
        return
    for place in range(max(counts)):
        found = {n: [each[place]] for n, each in slot.found.items() if place < len(each)}
        yield (key, place), Slot(slot.block, slot.label, found)


def _are_tags(slot: Slot) -> bool:
    """Return whether the same texts turn up at different places of the run."""
    places = defaultdict(set)
    for elements in slot.found.values():
        for place, element in enumerate(elements):
            if element.own_text:
                places[element.own_text].add(place)
    return sum(len(each) > 1 for each in places.values()) > len(places) / 3


class _Names:
    """What tells the parts of these records apart."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._steps: dict[Element, list[str]] = {}
        # In how many records each step occurs, and in how many more than once.
        self._present: Counter[str] = Counter()
        self._repeated: Counter[str] = Counter()
        labels: dict[Element, str] = {}
        uses: Counter[str] = Counter()
        for record in records:
            parts = [part for block in record for part in block.descendants()]
            self._steps.update((part, steps(part)) for part in parts)
            counts = Counter(step for part in parts for step in self._steps[part])
            self._present.update(counts.keys())
            self._repeated.update(step for step, count in counts.items() if count > 1)
            own = {part: label for part in parts if (label := _label_of(part))}
            labels |= own
            uses.update(set(own.values()))
        # Many records have a label, unlike the start of a title with a colon.
        least = max(2, len(records) / 5)
        self.labels = {part: label for part, label in labels.items() if uses[label] >= least}

    def key(self, element: Element, parent: Hashable | None) -> Hashable:
        if parent is None:
            return None
        if label := self.labels.get(element):
            return label, element.tag
        own = [step for step in self._steps[element] if self._present[step] > 1]
        named = [step for step in own if step not in ("div", "span", "a", "p", "li", "td")]
        if single := [step for step in named if self._repeated[step] <= self._present[step] / 10]:
            return max(single, key=self._present.__getitem__)
        return parent, max(named, key=self._present.__getitem__, default=element.tag)
