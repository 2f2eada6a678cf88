"""Infer the fields of detail pages by comparing several, and taking what differs between them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.theme import Field, FieldType, Selector
from marshal_crawl.themes.infer.candidates import candidates, escaped, labelled_candidates
from marshal_crawl.themes.infer.css import selector_within, steps
from marshal_crawl.themes.infer.examples import Comparison
from marshal_crawl.themes.infer.json_lists import json_fields
from marshal_crawl.themes.infer.labels import LabelledValue, labelled_values
from marshal_crawl.themes.infer.main_text import (
    beside_the_content,
    is_in_reply,
    main_texts,
    names_of,
    paragraph_tags,
    prose_of,
)
from marshal_crawl.themes.infer.page import CAMEL, Element, Page
from marshal_crawl.themes.infer.spots import Sample, Spot, comparable
from marshal_crawl.themes.infer.values import MONEY, field_name, typed

# The usual fields, each with its JSON-LD paths and then its selectors, the surest first.
_DECLARED = {
    "author": (
        ("author.name", "author[].name", "author"),
        ('[itemprop="author"] [itemprop="name"]', '[itemprop="author"]', 'a[rel~="author"]'),
    ),
    "date": (
        ("datePublished", "datePosted", "startDate", "dateCreated", "uploadDate"),
        ('meta[property="article:published_time"]::attr(content)',),
    ),
    "price": (("offers.price", "offers[].price"), ('[itemprop="price"]::attr(content)',)),
    "image": (("image.url", "image[].url", "image"), ('meta[property="og:image"]::attr(content)',)),
}
_NAMED = {
    "author": re.compile(r"author(?!i)|byline|creator|user-?name"),
    "date": re.compile(r"(?<![a-z])(?:date|published|posted)"),
    "price": re.compile("price"),
}
# A record has these even where all the pages compared agree on them.
_KEPT_IF_CONSTANT = ("author", "date", "price")
_ABOUT_THE_SITE = re.compile("Breadcrumb|WebSite|WebPage|ImageObject|ItemList|Navigation")
_NO_VALUE = re.compile(r"@|\[|mainEntityOfPage|isPartOf|potentialAction|(?:^|\.)(?:url|logo|image)")
_MOST_PAGES = 12
_MOST_FIELDS = 60
_MOST_LABELS = 300
_MOST_CONSTANTS = 20
_MOST_NAMED_PARTS = 10
_LONGEST_VALUE = 80


def detail_fields(
    pages: Sequence[Page], known: Sequence[Row] = (), *, keeps_constants: bool = True
) -> tuple[Field, ...]:
    """Return the fields of pages of one kind. `known` are the list's rows for these pages.

    No field repeats a column of `known`, or takes its name. `keeps_constants` keeps labelled values
    on which these pages agree, for a caller who will see whether further pages do.
    """
    details = _Details([Sample(page) for page in pages[:_MOST_PAGES]], known[:_MOST_PAGES])
    fields = list(details.fields())
    # Pages that differ in nothing are shells that a script fills.
    if len(pages) > 1 and not any(len(set(map(repr, details.read(f)))) > 1 for f in fields):
        return ()
    return (*fields, *(details.constants() if keeps_constants else ()))


class _Details:
    def __init__(self, samples: list[Sample], known: Sequence[Row]) -> None:
        self._samples = samples
        self._counts = Counter(text for each in samples for text in set(map(_placed, each.texts)))
        self._titles = [self._title(sample) for sample in samples]
        self._beside = set[Element]().union(*map(beside_the_content, samples, self._titles))
        self._labelled = [list(self._labelled_in(sample)) for sample in samples]
        self._in_values = {
            text
            for sample, some in zip(samples, self._labelled, strict=True)
            for found in some
            if len(found.value.text) <= _LONGEST_VALUE
            for text in sample.texts_of(found.value)
        }
        self._prose = [prose_of(sample, self._is_prose) for sample in samples]
        self._texts = main_texts(self._titles, self._prose)
        names = dict.fromkeys(name for row in known for name in row)
        self._constants: list[Field] = []
        self._own_names: list[str] = []
        self._columns = {name: [row.get(name) for row in known] for name in names}

    def fields(self) -> Iterator[Field]:
        if answers := [each.page.tree.json for each in self._samples if each.page.tree.json]:
            yield from self._new(json_fields(answers))
            return
        title = self._at("title", self._titles)
        yield from self._new([title] if title else [])
        for name in _DECLARED:
            found = next((f for f in self._usual(name) if self._is_mostly_filled(f)), None)
            yield from self._new([found] if found else [])
        parts = list(self._named_parts())
        others = chain(self._labelled_fields(), self._linked_data(), parts)
        yield from self._new(islice(others, 3 * _MOST_FIELDS))
        # The list's excerpt may be all of the text on these pages, and not on others.
        if text := self._text(parts):
            values = self.read(text)
            whole = [v for name, v in self._columns.items() if name in self._own_names]
            if not any(_is_copy(values, column) for column in whole):
                yield replace(text, name=self._free_name("text"))

    def constants(self) -> Iterator[Field]:
        for field in self._constants[:_MOST_CONSTANTS]:
            if (name := field_name(field.name)) not in self._columns:
                self._columns[name] = self.read(field)
                yield replace(typed(field, self._columns[name]), name=name)

    def _text(self, parts: list[Field]) -> Field | None:
        """Return the main text: of an element that holds the title too, only its paragraphs."""
        field = self._at("text", self._texts)
        tags = {
            tag
            for title, text, prose in zip(self._titles, self._texts, self._prose, strict=True)
            if title and text and text.contains(title)
            for tag in paragraph_tags(text, prose)
        }
        if not (field and tags) or "," in field.selector.text:
            return field
        named = [css for each in parts if (css := each.selector.text).partition(".")[0] in tags]
        own = f":is({', '.join(sorted(tags))})" if len(tags) > 1 else tags.pop()
        own += f":not({', '.join(named)})" if named else ""
        return replace(field, selector=Selector(f"{field.selector} > {own}", join=True))

    def _new(self, fields: Iterable[Field]) -> Iterator[Field]:
        """Yield, typed and under free names, the fields that differ and repeat no other."""
        for field in fields:
            texts = self.read(field)
            is_constant = len(self._samples) > 1 and len(set(map(comparable, texts))) == 1
            if not any(texts) or (is_constant and field.name not in _KEPT_IF_CONSTANT):
                if any(texts) and field.selector.is_xpath:
                    self._constants.append(field)
                continue
            kept = field if field.many or field.name == "title" else typed(field, texts)
            values = self.read(kept)
            # Columns of different meanings may agree by chance on a few pages.
            if len(self._own_names) >= _MOST_FIELDS or any(
                _is_copy(texts, column) or _is_copy(values, column)
                for name, column in self._columns.items()
                if name.removeprefix("detail_") == field.name or not is_constant
            ):
                continue
            name = self._free_name(field.name)
            self._columns[name] = values
            self._own_names.append(name)
            yield replace(kept, name=name)

    def _free_name(self, label: str) -> str:
        name = field_name(label)
        is_listed = name in self._columns and name not in self._own_names
        return field_name(f"detail {name}" if is_listed else name, self._columns)

    def read(self, field: Field) -> list[Any]:
        return [sample.whole.read(field) for sample in self._samples]

    def _is_mostly_filled(self, field: Field) -> bool:
        texts = self.read(replace(field, type=FieldType.TEXT))
        # A path that ends at an object gives its JSON.
        return 2 * sum(bool(text) and text[0] != "{" for text in texts) >= len(texts)

    def _is_fixed(self, text: Spot) -> bool:
        return self._counts[_placed(text)] > max(1, 0.6 * len(self._samples))

    def _differs(self, sample: Sample, element: Element) -> bool:
        return not all(self._is_fixed(sample.texts[number]) for number in sample.span(element))

    def _is_prose(self, text: Spot) -> bool:
        return not (self._is_fixed(text) or text.element in self._beside or text in self._in_values)

    def _title(self, sample: Sample) -> Element | None:
        """Return the first heading that differs, if possible one that the page's title repeats."""
        named = sample.page.tree.root.css_first("title")
        title = " ".join(named.text().casefold().split()) if named else ""
        words = set(title.split())

        def rank(heading: Element) -> tuple[bool, str]:
            own = heading.text.casefold().split()
            is_repeated = 2 * sum(word in words for word in own) > len(own)
            return not (is_repeated or heading.tag == "h1"), heading.tag

        headings = [e for e in sample.page.select("h1, h2, h3") if self._differs(sample, e)]
        best = min(headings, key=rank, default=None)
        if best and not rank(best)[0]:
            return best
        repeated = [t for t in sample.texts if t.text.casefold() in title and not self._is_fixed(t)]
        long = [text for text in repeated if 6 * len(text.text) > len(title)]
        first = min(long, key=lambda t: (title.find(t.text.casefold()), -len(t.text)), default=None)
        return first.element if first else best

    def _at(self, name: str, elements: Sequence[Element | None], ending: str = "") -> Field | None:
        """Return a field for the element that each page has, if most have one."""
        pairs = [(each.page.root, each) for each in elements if each]
        css = selector_within(pairs) if 2 * len(pairs) >= len(elements) else ""
        # Chosen on a guess and by its place, it would be something else on other pages.
        if not css or (name in _DECLARED and ("," in css or ":nth" in css)):
            return None
        return Field(name, Selector(css + ending))

    def _usual(self, name: str) -> Iterator[Field]:
        """Yield the ways to a usual field: as the page declares it, or else as it names it."""
        kind = FieldType.URL if name == "image" else FieldType.TEXT
        paths, selectors = _DECLARED[name]
        yield from (Field(name, Selector(json=path), kind) for path in paths)
        yield from (Field(name, Selector(css), kind) for css in selectors)
        if name == "date":
            stamps = self._first(lambda element: bool(element.get("datetime")))
            yield from filter(None, [self._at(name, stamps, "::attr(datetime)")])
        if name in _NAMED:
            named = self._first(lambda element: _is_named_as(name, element))
            yield from filter(None, [self._at(name, named)])

    def _first(self, is_wanted: Callable[[Element], bool]) -> list[Element | None]:
        """Return each page's wanted element that lies nearest to its title."""
        found = []
        for sample, title, text in zip(self._samples, self._titles, self._texts, strict=True):
            start = title.index if title else 0
            wanted = [e for e in sample.page.elements if e not in self._beside and is_wanted(e)]
            if not (text and is_in_reply(text)):
                wanted = [each for each in wanted if not is_in_reply(each)]
            found.append(
                min(wanted, key=lambda e: max(e.index - start, 4 * (start - e.index)), default=None)
            )
        return found

    def _labelled_in(self, sample: Sample) -> Iterator[LabelledValue]:
        taken: set[Spot] = set()
        for found in islice(labelled_values(sample, self._is_fixed), _MOST_LABELS):
            is_beside = {found.source.element, found.value.element} & self._beside
            if not is_beside and found.source not in taken:
                taken.update(sample.texts_of(found.value))
                yield found

    def _labelled_fields(self) -> Iterator[Field]:
        counts = Counter(label for some in self._labelled for label in {f.label for f in some})
        usual = {_markup(found) for found in chain(*self._labelled) if counts[found.label] > 1}
        done: set[str] = set()
        for sample, some, text in zip(self._samples, self._labelled, self._texts, strict=True):
            others = [each.whole for each in self._samples if each is not sample]
            comparison = Comparison(sample.whole, others)
            for found in some:
                # A label of one page alone may be a part of its text.
                is_rare = counts[found.label] < min(2, len(self._samples))
                is_in_text = text and found.value.element and text.contains(found.value.element)
                is_like_others = not is_rare or _markup(found) in usual
                is_doubtful = is_in_text or not (found.is_marked and is_like_others)
                if found.label in done or (is_doubtful and is_rare):
                    continue
                done.add(found.label)
                field = _by_label(comparison, found)
                if field and (not is_doubtful or len(set(filter(None, self.read(field)))) > 1):
                    yield field

    def _linked_data(self) -> Iterator[Field]:
        """Yield a field for each value of the pages' JSON-LD, and of their microdata."""
        paths = dict.fromkeys(
            spot.path
            for sample in self._samples
            for spot in sample.whole.json_spots
            if spot.path and spot.path[0] == "["
        )
        for path in paths:
            kind, _, keys = path.partition("].")
            if not (_ABOUT_THE_SITE.search(kind) or _NO_VALUE.search(keys)):
                label = CAMEL.sub(" ", re.sub(r"^offers\.|\.(?:name|value)$", "", keys))
                plain, exact = (Field(label, Selector(json=each)) for each in (keys, path))
                yield plain if self.read(plain) == self.read(exact) else exact

    def _named_parts(self) -> Iterator[Field]:
        """Yield a field for each short value near the title or the text that a class names."""
        counts: Counter[tuple[str, str]] = Counter()
        repeated: set[str] = set()
        for sample, title, text in zip(self._samples, self._titles, self._texts, strict=True):
            is_apart = not (title and text and text.contains(title))
            parents: dict[str, list[Element | None]] = defaultdict(list)
            for element in sample.page.elements:
                for step in steps(element):
                    parents[step].append(element.parent)
            found = []
            around = (e for e in title.ancestors() if not text or e.contains(text)) if title else ()
            for element in next(iter(around), sample.page.root).descendants():
                name = element.get("itemprop") or next(iter(element.classes), "")
                is_value = 0 < element.size <= _LONGEST_VALUE and len(sample.span(element)) == 1
                is_elsewhere = element in self._beside or (
                    is_apart and text and text.contains(element)
                )
                if not (name and is_value) or is_elsewhere or is_in_reply(element):
                    continue
                if self._differs(sample, element):
                    found.append((name, steps(element)[0]))
            # Several are one field if they stand side by side, as tags do.
            for name, css in dict.fromkeys(found):
                if len(parents[css]) <= _MOST_NAMED_PARTS and len(set(parents[css])) == 1:
                    counts[name, css] += 1
                    repeated.update([css] * (len(parents[css]) > 1))
        common = [part for part, count in counts.items() if 2 * count >= len(self._samples)]
        for name, css in common[:_MOST_NAMED_PARTS]:
            field = Field(CAMEL.sub(" ", name), Selector(css), many=css in repeated)
            if len({comparable(value) for value in self.read(field) if value}) > 1:
                yield field


def _markup(found: LabelledValue) -> str:
    return steps(found.source.element)[0] if found.source.element else ""


def _placed(text: Spot) -> tuple[str, str]:
    """Return a text with its tag, since a title may be in every page's list of recent posts too."""
    return text.element.tag if text.element else "", text.text


def _is_named_as(name: str, element: Element) -> bool:
    """Return whether an element is the innermost that is called by a usual field's name."""
    if name == "date" and element.tag == "time":
        return True
    if not 0 < element.size <= _LONGEST_VALUE or not _NAMED[name].search(names_of(element)):
        return False
    if any(each.size and _NAMED[name].search(names_of(each)) for each in element.descendants()):
        return False
    has_digit = any(map(str.isdigit, element.text))
    return bool(MONEY.search(element.text)) if name == "price" else has_digit or name == "author"


def _by_label(comparison: Comparison, found: LabelledValue) -> Field | None:
    """Return the field that finds a value by its label, and never by its place."""
    field, spot = Field(found.label, Selector()), found.value
    if found.is_inside:
        field = replace(field, regex=re.compile(rf"^{escaped(found.label)}\s*(.+)"))
        value = spot.text.removeprefix(found.label).strip()
        ways = candidates(comparison.own, spot, field, value, lambda _: False)
    else:
        value, ways = spot.text, labelled_candidates(comparison.own, spot, field, found.label)
    return comparison.best(ways, value) if ways else None


def _is_copy(values: Sequence[Any], column: Sequence[Any]) -> bool:
    """Return whether a column says all that these values say."""
    return all(
        not value or _is_same(value, other) for value, other in zip(values, column, strict=False)
    )


def _is_same(value: Any, other: Any) -> bool:
    own, known = (str(comparable(each)) for each in (value, other))
    if value == other or own == known:
        return True
    if isinstance(other, list):
        return re.findall(r"\w+", str(value)) == re.findall(r"\w+", " ".join(map(str, other)))
    if not isinstance(other, str) or other.endswith(("...", "\u2026")):
        return False
    # Give or take a word such as `By`, or the time of a day.
    short, long = sorted((own, known), key=len)
    return (
        len(short) > 3
        and short in long
        and 5 * len(short) >= 2 * len(long)
        and len(long) - len(short) < 16
    )
