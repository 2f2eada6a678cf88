"""Infer the `each` and the fields of a list's theme from its first pages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from selectolax.lexbor import LexborNode

from marshal_crawl.extract.extractor import Extractor
from marshal_crawl.extract.fields import FieldReader
from marshal_crawl.extract.selectors import compile_selector
from marshal_crawl.extract.tree import ExtractionError
from marshal_crawl.extract.visible import folded_text
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.theme import Extraction, Field, FieldType, Selector
from marshal_crawl.themes.infer.columns import list_fields
from marshal_crawl.themes.infer.css import alternatives, selector_for_all
from marshal_crawl.themes.infer.json_lists import json_fields, json_lists
from marshal_crawl.themes.infer.lists import Listing, find_lists, is_heading_row
from marshal_crawl.themes.infer.page import Page
from marshal_crawl.themes.infer.values import field_name, typed

_ALWAYS_KEPT = re.compile(r"title|author|date|price")
_NEVER_TYPED = re.compile(r"title|name|.*(?:phone|zip|postcode|postal_code|isbn|sku|version)")
_RELATIVE_TIME = re.compile(r"\bago\b|\bvor \d|\bil y a\b|\bhace \d|назад|[分間间日天]前")


@dataclass
class FoundList:
    """One of a page's lists: of elements if it has a `listing`, and otherwise of JSON."""

    page: Page
    count: int
    listing: Listing | None = None
    json_each: Selector | None = None

    @property
    def each(self) -> Selector:
        return Selector(self.listing.css) if self.listing else self.json_each or Selector()

    def texts(self, page: Page) -> list[str]:
        """Return the text of each record that a page shows of this list."""
        if self.listing:
            same = self.listing if page is self.page else _same_list(self.listing, page)
            return [record.text for record in same.records] if same else []
        matches = compile_selector(self.each)(page.tree, page.tree.root)
        return [
            folded_text(m) if isinstance(m, LexborNode) else getattr(m, "text", "") for m in matches
        ]

    def is_replaced_on(self, page: Page) -> bool:
        texts = set(self.texts(page))
        return bool(texts) and texts.isdisjoint(self.texts(self.page))

    def goes_on(self, page: Page) -> bool:
        """Return whether another page has records of this list that its own page lacks."""
        return not set(self.texts(page)) <= set(self.texts(self.page))


def lists_of(page: Page, *, doubtful: bool = False) -> list[FoundList]:
    """Return a page's lists, the main one first."""
    if page.tree.json is not None:
        return [
            FoundList(page, len(items), None, each) for each, items in json_lists(page.tree.json)
        ]
    return [
        FoundList(page, len(each.records), each) for each in find_lists(page, doubtful=doubtful)
    ]


def list_extraction(
    found: FoundList, second: Page | None = None, *, whole: bool = True
) -> Extraction:
    """Return what takes a list's records from its first page, and from its second if given.

    `whole` says that the list has no further pages, on which a constant column might vary.
    """
    pages = [found.page, *filter(None, [second])]
    each = found.each
    if found.listing:
        listings = [found.listing]
        if second and (again := _same_list(found.listing, second)):
            listings.append(again)
            # The first page's selector may rest on something that the second shows to be chance.
            if len(second.select(each.text)) < len(again.records):
                does_for_both = found.page.select(again.css) == found.listing.records
                each = Selector(again.css if does_for_both else f"{each.text}, {again.css}")
        fields = list_fields(listings)
    else:
        select = compile_selector(each)
        items: list[Any] = [match for page in pages for match in select(page.tree, page.tree.root)]
        fields = json_fields([item.value for item in items])
    extraction = Extraction(each, tuple(fields))
    rows = read_rows(extraction, pages)
    fields = list(_informative([_finished(field, rows) for field in fields], rows, whole))
    fields = _checked(Extraction(each, tuple(fields)), pages)
    if found.listing and fields and len(found.page.select(each.text)) > found.count:
        # What else the selector matches, such as an advert, is no record.
        filled = sum(row[fields[0].name] is not None for row in read_rows(extraction, pages[:1]))
        fields[0] = replace(fields[0], required=filled >= found.count)
    return Extraction(each, tuple(_renumbered(fields)))


def read_rows(extraction: Extraction, pages: Sequence[Page]) -> list[Row]:
    extractor = Extractor(extraction)
    found = [extractor.extract(page.tree, page.url, page.encoding) for page in pages]
    return [record for each in found for record in each.records]


def clue_selector(page: Page, extraction: Extraction, link: Field) -> Selector:
    """Return a selector that finds in a whole page what a link field finds in each record."""
    each, own = extraction.each or Selector(), link.selector
    if own.json is not None:
        return replace(own, json=f"({each.json})[].{own.json}".replace("(@)", ""))
    wanted = {row[link.name] for row in read_rows(extraction, [page])} - {None}
    inside = [
        f"{outer}{inner.removeprefix(':scope')}"
        if inner.startswith((":scope", "::"))
        else f"{outer} {inner}"
        for outer in alternatives(each.text)
        for inner in alternatives(own.text)
    ]
    records = page.select(each.text) if each.text and not each.is_xpath else []
    parts = [part for record in records for part in record.subtree()] or page.elements
    anchors = {page.absolute(e.get("href")): e for e in reversed(parts) if e.tag == "a"}
    firsts = sorted((anchors[url] for url in wanted & anchors.keys()), key=lambda e: e.index)
    offered = [Selector(", ".join(inside))] if records and not own.is_xpath else []
    offered += [Selector(f"{each.text}::attr(href)")] if records else []
    offered += [Selector(f"{selector_for_all(page, firsts)}::attr(href)")] if firsts else []
    reader = FieldReader(page.tree, page.url, page.encoding)

    def errors(selector: Selector) -> tuple[int, int]:
        field = Field("clues", selector, FieldType.URL, many=True)
        found = set(reader.read(field, compile_selector(selector), page.tree.root))
        return len(wanted - found), len(found - wanted)

    return min(offered, key=errors, default=own)


def is_always_kept(field: Field) -> bool:
    """Return whether a reader expects a column even where one person wrote all on one day."""
    is_shown_date = field.type is FieldType.DATE and field.selector.json is None
    return is_shown_date or bool(_ALWAYS_KEPT.fullmatch(field.name))


def as_text(field: Field) -> Field:
    is_typed = field.type in (FieldType.NUMBER, FieldType.DATE, FieldType.BOOLEAN)
    return replace(field, type=FieldType.TEXT, decimal=None, format=None) if is_typed else field


def _same_list(first: Listing, page: Page) -> Listing | None:
    """Return a list as another page shows it."""
    matched = [e for e in page.select(first.css) if e.size and not is_heading_row(e)]
    own = first.records[0]
    for other in find_lists(page)[:1]:
        one = other.records[0]
        is_alike = (one.tag, one.classes[:1], other.tail) == (own.tag, own.classes[:1], first.tail)
        has_more = is_alike and set(matched) < set(other.records)
        if has_more and set(first.page.select(other.css)) <= set(first.records):
            return other
    return Listing(page, matched, first.tail) if matched else None


def _informative(fields: list[Field], rows: list[Row], whole: bool) -> Iterator[Field]:
    """Yield the fields that are not empty, constant or a copy of an earlier one."""
    kept: list[list[Any]] = []
    for field in fields:
        values = [row[field.name] or None if field.many else row[field.name] for row in rows]
        # The site itself made these columns, so they may well vary further on.
        is_given = field.selector.column is not None or field.selector.json is not None
        is_constant = len(rows) > 1 and all(value == values[0] for value in values)
        may_vary = is_always_kept(field) or (is_given and not whole)
        if all(value is None for value in values) or (is_constant and not may_vary):
            continue
        if field.selector.column is not None or not any(
            _is_copy(values, each, is_given) for each in kept
        ):
            kept.append(values)
            yield field


def _is_copy(values: list[Any], earlier: list[Any], exactly: bool) -> bool:
    if exactly:
        return values == earlier and any(value != values[0] for value in values)
    pairs = [(_plain(a), _plain(b)) for a, b in zip(values, earlier, strict=True) if a]
    # Such as `Current price is $5` beside `$5`, but not a description that begins with the title.
    repeats = (a == b or (len(b) > 2 and b in a and len(a) < len(b) + 25) for a, b in pairs)
    rests = {a.replace(b, "") for a, b in pairs if b in a}
    return sum(repeats) >= 0.9 * len(pairs) and len(rests) <= 1 + len(pairs) / 10


def _plain(value: Any) -> str:
    return "".join("".join(value).split()) if isinstance(value, list | str) else str(value or "")


def _finished(field: Field, rows: list[Row]) -> Field:
    """Return a field with its type. A text such as `3 days ago` changes daily, and is unwatched."""
    cells = [row[field.name] for row in rows]
    texts = [text for cell in cells for text in (cell if field.many else [cell]) if text]
    if field.type is not FieldType.TEXT or _NEVER_TYPED.fullmatch(field.name):
        return field
    if sum(len(text) < 60 and bool(_RELATIVE_TIME.search(text)) for text in texts) > len(texts) / 4:
        return replace(field, watch=False)
    with_type = typed(field, texts)
    # JSON would have given a number as one.
    return (
        field
        if field.selector.json and with_type.type is FieldType.NUMBER and field.name != "price"
        else with_type
    )


def _checked(typed_ones: Extraction, pages: Sequence[Page]) -> list[Field]:
    """Return the fields, as text where a type would lose a value, such as `19<sup>99</sup>`."""
    extractor = Extractor(typed_ones)
    try:
        found = [extractor.extract(page.tree, page.url, page.encoding) for page in pages]
    except ExtractionError:
        return list(map(as_text, typed_ones.fields))
    unreadable = {name for each in found for name in each.unreadable}
    return [as_text(field) if field.name in unreadable else field for field in typed_ones.fields]


def _renumbered(fields: list[Field]) -> Iterator[Field]:
    """Yield the fields with no gaps in names such as `text_3`."""
    taken: list[str] = []
    for field in fields:
        stem = re.sub(r"_\d+$", "", field.name)
        is_ours = field.selector.column is None and field.selector.json is None
        taken.append(field_name(stem, taken) if is_ours and stem != "column" else field.name)
        yield replace(field, name=taken[-1])
