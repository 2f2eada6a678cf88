"""Learn a theme's selectors anew after a redesign, with the records known before as examples.

A selector that still works is kept, and another is replaced only by one that gives more of the
known values. A part that nothing on the new pages gives is reported as lost, and never guessed.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple, TypeVar

from marshal_crawl.extract.extractor import Extracted, Extractor
from marshal_crawl.extract.tree import ExtractionError, Tree
from marshal_crawl.extract.visible import folded_text
from marshal_crawl.model.routes import page_address
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.theme import ClueRule, Extraction, Field, FieldType, Selector
from marshal_crawl.themes.infer.candidates import Candidate, candidates, partial_candidates
from marshal_crawl.themes.infer.css import selector_for_all, steps
from marshal_crawl.themes.infer.examples import Comparison, alike
from marshal_crawl.themes.infer.json_lists import json_lists
from marshal_crawl.themes.infer.page import Element, Page
from marshal_crawl.themes.infer.pagination import find_next_page
from marshal_crawl.themes.infer.spots import Region, Sample, comparable, regions_of

T = TypeVar("T")
# A region of a new page, and the known record that it shows.
_Pair = tuple[Region, Row]

_MOST_COMPARED = 30
_MOST_EXAMPLES = 3
_MOST_SPOTS = 6
_MOST_PLACES = 3
_NEARLY_ALL = 0.8
_DATE_FORMATS = [
    None,
    *(f"%{a}{mark}%{b}{mark}%{y}" for a, b in ("dm", "md") for mark in "./-" for y in "Yy"),
]


@dataclass(frozen=True)
class RedesignedPage:
    page: Page
    # The records in force that it, or another page of its list, gave.
    records: Sequence[Row]
    # How many of them, from the first on, it gave itself.
    own: int
    # The page as it last fitted, if the store still has it.
    before: Page | None = None


def relearn(old: Extraction, pages: Sequence[RedesignedPage]) -> tuple[Extraction, list[str]]:
    """Return the extraction that gives the known records again, and the names of its lost parts."""
    samples = [Sample(each.page) for each in pages]
    fields = [_as_shown(field) for field in old.fields]
    known = [[_shown_values(old.fields, row) for row in each.records] for each in pages]
    each, lost = old.each, []
    if each and fields:
        lists = [_List(*page, fields) for page in zip(samples, known, pages, strict=True)]
        each = _best_each(each, lists)
        pairs = [pair for one in lists for pair in one.pairs(each)]
        if not pairs:
            return old, ["each"]
    else:
        pairs = [(s.whole, rows[0]) for s, rows in zip(samples, known, strict=True) if rows]
    mended = []
    for field, shown in zip(old.fields, fields, strict=True):
        found = _field(shown, pairs)
        mended.append(replace(found, type=field.type) if found else field)
        lost += [field.name] * (found is None)
    earlier = [
        (s, _extract(old, p.before)) for s, p in zip(samples, pages, strict=True) if p.before
    ]
    rules = [_clue_rule(rule, earlier) for rule in old.clues]
    lost += [rule.field.name for rule, new in zip(old.clues, rules, strict=True) if new is None]
    clues = tuple(new or rule for rule, new in zip(old.clues, rules, strict=True))
    new = replace(old, each=each, fields=tuple(mended), clues=clues)
    if paged := _with_paging(new, earlier):
        return paged, lost
    return new, [*lost, "next_page" if old.next_page else "next_click"]


class _Fit(NamedTuple):
    """What the matches of an `each` are on one page."""

    # The known records that they show, each as a text that identifies it.
    records: list[str]
    # How many known values such a match holds, on average.
    values: float
    strays: int
    # Whether they are fewer than the records that the page gave before.
    is_short: bool


class _List:
    """A new page of a list, and where on it the known records show."""

    def __init__(
        self, sample: Sample, records: list[Row], page: RedesignedPage, fields: list[Field]
    ) -> None:
        self.sample, self._fields, before = sample, fields, page.before
        self._given_here = records[: page.own]
        self._regions = {
            each: regions_of(sample, each) for each, _ in json_lists(sample.page.tree.json)
        }
        # The records are recognised by the field that tells most of them apart on this page.
        telling = [(field, self._shown_once(field, records)) for field in fields if not field.many]
        self._field, self._records = max(telling, key=_how_telling, default=(fields[0], []))
        self._old_texts = {text.text for text in Sample(before).texts} if before else set()
        values = {comparable(row[self._field.name]): row[self._field.name] for row in records}
        spots = (sample.showing(self._field, each) for each in values.values() if each is not None)
        self._known = {spot.element for some in spots for spot in some}
        # For each element that shows some record, that record's number; None if it shows several.
        self._owners: dict[Element, int | None] = {}
        for number, record in enumerate(self._records):
            for spot in sample.showing(self._field, record[self._field.name]):
                self._own(spot.element, number)

    def proposals(self) -> Iterator[Selector]:
        """Yield selectors for the largest elements that show one record each."""
        yield from self._regions
        owners = self._owners
        single = [element for element, owner in owners.items() if owner is not None]
        largest = [each for each in single if each.parent and owners[each.parent] is None]
        found = []
        for place, _ in Counter(map(_place, largest)).most_common(_MOST_PLACES):
            same = (each for each in single if each.tag == place[0] and _place(each) == place)
            firsts = {owners[each]: each for each in sorted(same, key=lambda each: -each.index)}
            records = sorted(firsts.values(), key=lambda each: each.index)
            found.append(_selector_for(records, self._may_be_record))
            yield from map(Selector, [found[-1], *steps(records[0])[:2]])
            # A record may begin in the sibling before, as a `dd`'s does in its `dt`.
            heads = [head for each in records if (head := each.sibling(-1)) and head not in owners]
            if len(heads) == len(records):
                yield Selector(_selector_for(heads, lambda _: True))
        # Some records may stand apart, as featured ones do.
        yield from (Selector(", ".join(found[:count])) for count in range(2, len(found) + 1))

    def pairs(self, each: Selector) -> list[_Pair]:
        return self._matched(each)[0]

    def fit(self, each: Selector) -> _Fit:
        pairs, others = self._matched(each)
        is_short = len(pairs) + len(others) < len(self._given_here)
        held: Counter[tuple[str, ...]] = Counter()
        for region, record in (sample := _spread(pairs, _MOST_COMPARED)):
            held[_nesting(region)] += sum(
                bool(region.showing(field, _first(record[field.name])))
                for field in self._fields
                if record[field.name]
            )
        # Another page's record that shows outside the list is a teaser, as in "Latest posts".
        main = max(held, key=held.__getitem__, default=())
        listed = [p for p in pairs if _nesting(p[0]) == main or p[1] in self._given_here]
        places = {_place(region.element) for region, _ in listed if region.element}
        strays = sum(
            other in self._owners or _place(other) not in places or not self._may_be_record(other)
            for region in others
            if (other := region.element)
        )
        records = [repr(record) for _, record in listed]
        values = held.total() / max(len(sample), 1)
        return _Fit(records, values, strays + len(pairs) - len(listed), is_short)

    def _matched(self, each: Selector) -> tuple[list[_Pair], list[Region]]:
        """Return the matches that show one known record each, and the others."""
        pairs: dict[int, _Pair] = {}
        others = []
        by_value = {comparable(row[self._field.name]): n for n, row in enumerate(self._records)}
        for region in regions_of(self.sample, each):
            if region.element:
                parts = [region.element, region.element.sibling(1)]
                owned = (e for e in parts if e and e in self._owners and e.index < region.end)
                number = next((self._owners[each] for each in owned), None)
            else:
                values = (self.sample.value(self._field, spot.text) for spot in region.json_spots)
                number = next((by_value[v] for v in map(comparable, values) if v in by_value), None)
            if number is None or number in pairs:
                others.append(region)
            else:
                pairs[number] = region, self._records[number]
        return list(pairs.values()), others

    def _may_be_record(self, element: Element) -> bool:
        """Return False for what the old page showed too without its being a record: an advert."""
        texts = [self.sample.texts[number].text for number in self.sample.span(element)]
        is_old = texts and self._old_texts.issuperset(texts)
        return not is_old or not self._known.isdisjoint(element.subtree())

    def _shown_once(self, field: Field, records: list[Row]) -> list[Row]:
        """Return the records that the page shows by a value that no other record has."""
        counts = Counter(comparable(row[field.name]) for row in records)
        in_json = {
            comparable(self.sample.value(field, spot.text))
            for regions in self._regions.values()
            for region in regions
            for spot in region.json_spots
        }
        return [
            row
            for row in records
            if (value := row[field.name]) is not None and counts[comparable(value)] == 1
            if comparable(value) in in_json or self.sample.showing(field, value)
        ]

    def _own(self, element: Element | None, number: int) -> None:
        while element and self._owners.get(element, -1) not in (number, None):
            self._owners[element] = None if element in self._owners else number
            element = element.parent


def _how_telling(shown: tuple[Field, list[Row]]) -> float:
    """Return how surely a field marks these records. A short value shows elsewhere by chance."""
    field, records = shown
    trust = 1 if field.type in (FieldType.URL, FieldType.TEXT) else 0.5
    return trust * sum(min(len(str(record[field.name])), 10) for record in records)


def _best_each(old: Selector, lists: Sequence[_List]) -> Selector:
    """Return `old` if it still works, or else the selector that gives most known values."""
    proposed = [each for one in lists[:_MOST_EXAMPLES] for each in one.proposals() if str(each)]
    fits = {each: [one.fit(each) for one in lists] for each in dict.fromkeys([old, *proposed])}

    def merit(each: Selector) -> float:
        # A record counts once, though a box on every page may show it.
        worth = {record: 1 + fit.values for fit in fits[each] for record in fit.records}
        return sum(worth.values()) - sum(fit.strays for fit in fits[each])

    best = max(fits, key=merit)
    still_works = all(
        not (own.is_short or own.strays) and (own.values >= other.values or not own.records)
        for own, other in zip(fits[old], fits[best], strict=True)
    )
    return old if still_works and any(fit.records for fit in fits[old]) else best


def _field(field: Field, pairs: Sequence[_Pair]) -> Field | None:
    """Return the field that gives the known values best, or None if none can be trusted."""
    name = field.name
    filled = [pair for pair in pairs if _first(pair[1][name]) is not None]
    empty = [pair for pair in pairs if _first(pair[1][name]) is None]
    filled, empty = _spread(filled, _MOST_COMPARED), _spread(empty, _MOST_COMPARED // 2)

    def hits(each: Field, among: Sequence[_Pair] = ()) -> int:
        return sum(
            region.read(each) == record[name] for region, record in among or (*filled, *empty)
        )

    own = hits(field)
    if not filled or own == len(filled) + len(empty):
        return field
    still_filled = sum(_first(region.read(field)) is not None for region, _ in filled)
    # A few values have changed. A selector that gave the old ones would read "was 9.99".
    if still_filled == len(filled) and own - len(empty) >= _NEARLY_ALL * len(filled):
        return field

    def best_of(found: list[Candidate]) -> Field:
        costs = {each.field: each.cost for each in sorted(found, key=lambda each: -each.cost)}
        return max(costs, key=lambda each: (hits(each), -costs[each]), default=field)

    found = list(_proposals(field, filled))
    best = best_of(found)
    # The records that it misses may have markup of their own, as those on sale do.
    if found and (wrong := [pair for pair in pairs if pair[1][name] and not hits(best, [pair])]):
        wrong = wrong[:_MOST_EXAMPLES]
        filled += [pair for pair in wrong if pair not in filled]
        more = list(_proposals(field, wrong))
        best = best_of([*found, *more, *_alternatives(found, best, more)])
    share = hits(best, filled) / len(filled)
    # A field that still has values may just have changed, unless the old ones stand elsewhere.
    is_working = 2 * still_filled > len(filled)
    if hits(best) > own and share >= (_NEARLY_ALL if is_working else 0.3):
        # To lose a value that its record still shows would be a false change.
        missed = (p for p in pairs if p[1][name] and not (field.many or hits(best, [p])))
        return None if any(r.showing(best, record[name]) for r, record in missed) else best
    still_shown = sum(
        region.read(field) != record[name]
        and bool(region.sample.showing(field, _first(record[name])))
        for region, record in filled
    )
    has_moved = field.type is not FieldType.NUMBER and not own and still_shown == len(filled) > 2
    return field if is_working and not has_moved else None


def _proposals(field: Field, filled: Sequence[_Pair]) -> Iterator[Candidate]:
    """Yield the candidates that the first few records give whose values are still shown."""
    regions = [region for region, _ in filled]
    examples = 0
    for region, record in sorted(filled, key=lambda p: -len(p[1][field.name]) if field.many else 0):
        value = record[field.name]
        is_fixed = Comparison(region, [each for each in regions if each is not region]).is_fixed
        found = [
            each._replace(cost=each.cost + 0.01 * rank)
            for rank, variant in enumerate(_variants(field))
            for spot in region.showing(variant, _first(value))[:_MOST_SPOTS]
            for each in candidates(region, spot, variant, value, is_fixed)
        ]
        if not found and field.type is FieldType.TEXT and not field.many:
            for spot in region.containing(value)[:2]:
                found += partial_candidates(region, spot, field, value, is_fixed)
        yield from found
        examples += bool(found)
        if examples == _MOST_EXAMPLES:
            return


def _alternatives(
    found: list[Candidate], best: Field, more: list[Candidate]
) -> Iterator[Candidate]:
    """Yield fields whose CSS lists a selector of `more` beside one of the first ones."""

    def is_css(field: Field) -> bool:
        is_alike = replace(field, selector=best.selector) == best
        return is_alike and field.selector.settings.keys() == {"css"}

    firsts = [
        best,
        *(each.field for each in sorted(found, key=lambda each: each.cost)[:_MOST_SPOTS]),
    ]
    for first, other in product(dict.fromkeys(firsts), more[:_MOST_COMPARED]):
        if is_css(first) and is_css(other.field):
            selector = Selector(f"{first.selector}, {other.field.selector}")
            yield Candidate(replace(best, selector=selector), other.cost + 1, other.spot)


def _variants(field: Field) -> Iterable[Field]:
    """Return a field as it is, and then as it would read other ways to write its values."""
    found = [field, plain := replace(field, regex=None)]
    if field.type is FieldType.NUMBER:
        found += [replace(plain, decimal=mark) for mark in ".,"]
    elif field.type is FieldType.DATE:
        found += [replace(plain, format=pattern) for pattern in _DATE_FORMATS]
    return dict.fromkeys(found)


def _clue_rule(rule: ClueRule, earlier: Sequence[tuple[Sample, Extracted]]) -> ClueRule | None:
    """Return the rule that finds the clues of the old pages, and little else."""
    known = {url for _, found in earlier for theme, url in found.clues if theme == rule.theme}
    samples = [sample for sample, _ in earlier]
    if not known:
        return rule

    def merit(field: Field) -> float:
        urls = {page_address(url) for each in samples for url in each.whole.read(field) or ()}
        return len(urls & known) - 0.1 * len(urls - known)

    proposed = (
        s for each in samples[:_MOST_EXAMPLES] for s in _link_selectors(each, known.__contains__)
    )
    fields = [rule.field, *(replace(rule.field, selector=each, regex=None) for each in proposed)]
    best = max(fields, key=merit)
    if merit(best) > 0:
        return replace(rule, field=best)
    return rule if any(each.whole.read(rule.field) for each in samples) else None


def _link_selectors(sample: Sample, is_known: Callable[[str], bool]) -> Iterator[Selector]:
    """Yield a selector for each of the places where a page has most of the known links."""
    page, link = sample.page, Field("", Selector(), FieldType.URL)
    places: dict[tuple[str, ...], list[Element]] = defaultdict(list)
    for element in page.select("a[href]") if page.tree.json is None else ():
        if is_known(page_address(page.absolute(element.get("href")) or "")):
            places[(*_place(element), *element.classes[:1])].append(element)
    for links in sorted(places.values(), key=len, reverse=True)[:_MOST_PLACES]:
        yield Selector(f"{_selector_for(links, lambda _: True)}::attr(href)")
    for each, _ in json_lists(page.tree.json):
        array = "" if each.json == "@" else each.json
        for spot in (
            spot for r in regions_of(sample, each)[:_MOST_COMPARED] for spot in r.json_spots
        ):
            if is_known(page_address(sample.value(link, spot.text) or "")):
                yield Selector(json=f"{array}[].{spot.path}")


def _with_paging(new: Extraction, earlier: Sequence[tuple[Sample, Extracted]]) -> Extraction | None:
    """Return the extraction with a way on from the pages that had one, or None."""
    had_more = [(s, found) for s, found in earlier if found.next_page or found.can_click]
    if not had_more:
        return new
    sample, before = had_more[0]
    now = _extract(replace(new, each=None, fields=()), sample.page)
    if new.next_click and now.can_click:
        return new
    if new.next_page and (new.next_page.parameter or now.next_page == before.next_page):
        return new
    records = [region.element for region in regions_of(sample, new.each) if region.element]
    way = find_next_page(sample.page, records) if sample.page.tree.json is None else None
    if way and bool(way.url) == bool(new.next_page):
        name = "next_page" if way.url else "next_click"
        changes: dict[str, Any] = {name: way.selectors[0]}
        return new if way.url and way.url == now.next_page else replace(new, **changes)
    link, url = Field("", Selector(), FieldType.URL), before.next_page
    spots = sample.whole.showing(link, url) if url else []
    ways = [each for spot in spots for each in candidates(sample.whole, spot, link, url, bool)]
    # A link to page 2 by its place would not lead on from page 2.
    if lasting := [
        each for each in ways if ":nth" not in each.field.selector.text and each.cost < 0.5
    ]:
        return replace(new, next_page=min(lasting, key=lambda each: each.cost).field.selector)
    return new if now.next_page else None


def _extract(extraction: Extraction, page: Page) -> Extracted:
    try:
        return Extractor(extraction).extract(page.tree, page.url, page.encoding)
    except ExtractionError:
        return Extracted()


def _selector_for(known: list[Element], may_be_new: Callable[[Element], bool]) -> str:
    """Return a selector for these elements. Others of their place and classes may be new ones."""
    classes = set.intersection(*(set(each.classes) for each in known))
    new = [each for each in alike(known[0]) if classes <= set(each.classes) and may_be_new(each)]
    return selector_for_all(known[0].page, known, new)


def _place(element: Element) -> tuple[str, ...]:
    """Return an element's tag, then the tags and first classes of those around it."""
    return element.tag, *(".".join((each.tag, *each.classes[:1])) for each in element.ancestors())


def _nesting(region: Region) -> tuple[str, ...]:
    """Return the tags of a region's element and of those around it."""
    element = region.element
    return tuple(each.tag for each in (element, *element.ancestors())) if element else ()


def _as_shown(field: Field) -> Field:
    """Return a field with the type by which a page shows it: a file as a link, markup as text."""
    types = {FieldType.FILE: FieldType.URL, FieldType.HTML: FieldType.TEXT}
    return replace(field, type=types.get(field.type, field.type))


def _shown_values(fields: Sequence[Field], record: Row) -> Row:
    def shown(field: Field, value: Any) -> Any:
        if isinstance(value, list):
            return [shown(field, each) for each in value]
        if value and field.type is FieldType.HTML:
            return folded_text(Tree(value.encode()).root)
        return value["url"] if isinstance(value, dict) else value

    return {
        each.name: shown(each, record.get(each.name, [] if each.many else None)) for each in fields
    }


def _first(value: Any) -> Any:
    return next(iter(value), None) if isinstance(value, list) else value


def _spread(items: list[T], most: int) -> list[T]:
    return items[:: len(items) // most + 1]
