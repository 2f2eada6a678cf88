"""Choose a list's columns and name them.

The title, link, price, date, author and image come first, where the records have them. A table's
columns keep the order and the names of its headings.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from statistics import fmean

from marshal_crawl.extract.html_tables import Grid
from marshal_crawl.model.themes.theme import Field, FieldType, Selector
from marshal_crawl.themes.infer.lists import Listing, is_heading_row
from marshal_crawl.themes.infer.page import CAMEL, CONTROLS, HEADINGS, Element
from marshal_crawl.themes.infer.slot_fields import SlotColumn, slot_field
from marshal_crawl.themes.infer.slots import Record, Slot, line_up
from marshal_crawl.themes.infer.values import DATE, MONEY, field_name

_RECORDS_COMPARED = 120
_MOST_COLUMNS = 30
_IMAGE_SOURCES = ("src", "data-src", "data-original", "data-lazy-src", "srcset", "data-srcset")
_TITLE = re.compile(r"title|name|headline|heading|subject")
_AUTHOR = re.compile(r"author|byline|vcard|poster|user-?name|creator")
_BY = re.compile(r"(?:^|\s)by:?$", re.IGNORECASE)
_DATE = re.compile(r"(?<![a-z])(?:date|time|published|posted)")
_FORMER = re.compile(
    r"(?<![a-z])(?:old|was|compare|strike\w*|through|original|rrp|msrp|before|sav(?:e|ings?)"
    r"|discount|unit|non-sale)(?![a-z])"
)
# Words of class names that say nothing of a value.
_FILLER = """block body box card cell col container content data detail details div element
    ellipsis entry field info inner item label left link links list listing main meta
    muted outer post product right row span text truncate txt value wrap wrapper"""


def list_fields(listings: Sequence[Listing]) -> list[Field]:
    """Return the fields, as yet untyped, of one list as one or more of its pages show it."""
    records = [listing.blocks(record) for listing in listings for record in listing.records]
    records = records[:: len(records) // _RECORDS_COMPARED + 1]
    cells = _table_fields(listings[0])
    chooser = _Chooser(records, line_up(records))
    columns = chooser.beside_cells(cells) if cells else chooser.all_columns()
    fields = list(cells.values())
    if not cells:
        _name_by_heading_row(columns, listings[0], records)
    for column in columns[:_MOST_COLUMNS]:
        name = field_name(column.name, [field.name for field in fields])
        if field := slot_field(name, column, records):
            fields.append(field)
    return fields


def _name_by_heading_row(
    columns: list[SlotColumn], listing: Listing, records: Sequence[Record]
) -> None:
    """Name the columns of a table that is built of other elements than a `table`'s."""
    first = listing.records[0]
    heading = first.sibling(-1)
    if not (heading and is_heading_row(heading) and len(heading.children) == len(first.children)):
        return
    for column in columns:
        number, element = next(iter(column.slot.firsts.items()))
        cells = zip(heading.children, records[number][0].children, strict=False)
        names = (name.text for name, cell in cells if cell.contains(element))
        if column.type is FieldType.TEXT:
            column.name = next(names, "") or column.name


def _table_fields(listing: Listing) -> dict[int, Field]:
    """Return a field for each column, by its index, if the records are the rows of a table."""
    row = listing.records[0]
    table = next((each for each in row.ancestors() if each.tag == "table"), None)
    if row.tag != "tr" or table is None or listing.tail:
        return {}
    grid = Grid(table.node)
    headings = grid.headings or _headings_above(listing, grid)
    width = max(len(grid.cells(each.node)) for each in listing.records)
    has_row_spans = table.node.css_first("[rowspan]") is not None
    if width < 2 or not (any(headings) or has_row_spans):
        return {}
    fields: dict[int, Field] = {}
    for index, heading in enumerate([*headings, *[""] * width][:width]):
        is_known = heading and grid.cell(row.node, heading) and headings.count(heading) == 1
        selector = Selector(column=heading if is_known else index + 1)
        label = "number" if heading == "#" else heading or str(index + 1)
        fields[index] = Field(field_name(label, [each.name for each in fields.values()]), selector)
    return fields


def _headings_above(listing: Listing, grid: Grid) -> list[str]:
    row = listing.records[0].sibling(-1)
    # A row that spans the table may head the first group of records.
    while row and len(row.children) == 1:
        row = row.sibling(-1)
    if not row or len(grid.cells(row.node)) != len(row.children) or re.search(r"\d\d", row.text):
        return []
    return [cell.text for cell in row.children]


class _Chooser:
    """Picks the slots that become columns."""

    def __init__(self, records: Sequence[Record], slots: list[Slot]) -> None:
        self._records = records
        self._count = len(records)
        self._slots = slots
        self._slot_of = {e: slot for slot in slots for each in slot.found.values() for e in each}
        self._texts = [slot for slot in slots if self._is_text(slot)]

    def all_columns(self) -> list[SlotColumn]:
        title = self._title()
        leading = [title, self._link(title), self._price(), self._date(), self._author(title)]
        columns = [each for each in (*leading, self._image()) if each]
        return [*columns, *self._other_texts(columns), *self._other_links(columns)]

    def beside_cells(self, cells: dict[int, Field]) -> list[SlotColumn]:
        """Return what a table's cells hold besides their text, and the parts of crowded cells."""
        parts: dict[int, list[Slot]] = {}
        for slot in self._texts:
            cell = self._path(slot.sample)[-2:][0]
            is_crowded = any(part.tag in ("div", "p", "br", "li") for part in cell.descendants())
            is_part = cell is not slot.sample and self._is_usual(slot)
            if is_crowded and is_part and _varies(slot.texts.values()):
                parts.setdefault(cell.position, []).append(slot)
        title = self._title()
        columns = [each for each in (self._link(title), self._image()) if each]
        for index, slots in parts.items():
            if index in cells:
                columns += [
                    SlotColumn(f"{cells[index].name} {self._name(slot, title)}", slot)
                    for slot in slots
                ]
        return columns

    def _title(self) -> SlotColumn | None:
        def worth(slot: Slot) -> float:
            texts = list(slot.texts.values())
            near = [*self._path(slot.sample)[:3], *slot.sample.children[:1]]
            length = fmean(len(text) * (1 if text.isascii() else 2) for text in texts)
            worth = len(set(texts)) / self._count * min(length, 25) ** 0.5 * min(1, 120 / length)
            is_term = self._records[0][0].tag == "dt" and not slot.block
            worth *= 3 if is_term or any(each.tag in HEADINGS for each in near) else 1
            worth *= 2 if _TITLE.search(self._names(slot.sample, 2)) else 1
            worth *= 2 if self._anchor(slot.sample) else 1
            worth *= 0.1 if self._share(slot, _is_figure) > 0.5 or slot.is_repeated else 1
            worth *= 0.3 if self._is_unseen(slot.sample) or self._is_author(slot) else 1
            worth *= 0.3 if self._is_inside_a_text(slot) or self._is_compound(slot) else 1
            return float(worth * (1 - 0.3 * self._texts.index(slot) / len(self._texts)))

        if labelled := next((s for s in self._texts if (s.label or "").lower() == "title"), None):
            return SlotColumn("title", labelled)
        ranked = sorted(self._texts, key=worth, reverse=True)
        if not ranked or (
            self._share(ranked[0], _is_figure) > 0.5 and not self._anchor(ranked[0].sample)
        ):
            return None
        if ranked[0].label:
            return SlotColumn(ranked[0].label, ranked[0])
        # A featured record may have its title in other markup.
        others = [each for each in ranked[1:] if self._is_like_a_title(each.sample)]
        title = _joined([ranked[0], *others])
        return self._uncut(title) or SlotColumn("title", title)

    def _uncut(self, title: Slot) -> SlotColumn | None:
        """Return the `title` attributes of titles that the page cuts short."""
        if not any(text.endswith(("...", "\u2026")) for text in title.texts.values()):
            return None
        whole = {
            number: [part]
            for number, each in title.firsts.items()
            for part in each.subtree()
            if part.get("title").startswith(each.text.rstrip(". \u2026"))
        }
        is_everywhere = len(whole) == len(title.found)
        return (
            SlotColumn("title", Slot(title.block, None, whole), "title") if is_everywhere else None
        )

    def _is_compound(self, slot: Slot) -> bool:
        """Return whether a slot has more than a title: a date, a price, a link with other words."""
        parts = [each for each in slot.sample.descendants() if each.own_text]
        has_figure = any(MONEY.search(e.own_text) or DATE.fullmatch(e.own_text) for e in parts)
        if len(parts) > 1 and (has_figure or sum(each.tag == "a" for each in parts) > 1):
            return True
        # Words beside a link or a name, as in `by <a>Ann</a>`.
        has_own = fmean(bool(each.own_text) for each in slot.firsts.values()) > 0.8
        is_named = any(each.tag == "a" or each.classes for each in parts)
        return has_own and is_named and slot.sample.tag not in (*HEADINGS, "a")

    def _is_inside_a_text(self, slot: Slot) -> bool:
        """Return whether a slot is only some words, such as the stressed ones of a title."""
        parents = [each.parent for each in slot.firsts.values() if each.tag != "a"]
        return len({each.own_text for each in parents if each}) > max(len(parents) / 2, 1)

    def _is_like_a_title(self, element: Element) -> bool:
        near = self._path(element)[:2]
        return any(each.tag in HEADINGS for each in near) or "title" in self._names(element, 2)

    def _link(self, title: SlotColumn | None) -> SlotColumn | None:
        """Return the title's link, or else the one that differs most between the records."""
        if title:
            anchors = {n: self._anchor(each) for n, each in title.slot.firsts.items()}
            slot = Slot(title.slot.block, None, {n: [a] for n, a in anchors.items() if a})
            if len(_addresses(slot, "href")) > self._count / 2:
                return SlotColumn("link", slot, "href", FieldType.URL)
        links = [slot for slot in self._slots if slot.sample.tag == "a"]
        best = max(links, key=lambda slot: len(_addresses(slot, "href")), default=None)
        if best and len(_addresses(best, "href")) > max(self._count / 2, 1):
            name = "email" if best.sample.get("href").startswith("mailto:") else "link"
            return SlotColumn(name, _joined([best]), "href", FieldType.URL)
        return None

    def _price(self) -> SlotColumn | None:
        """Return each record's first price that is not a former one."""
        found: dict[int, list[Element]] = {}
        for number, record in enumerate(self._records):
            prices = [each for each in record[0].descendants() if _is_price(each)]
            if prices:
                found[number] = [_with_cents(min(prices, key=self._price_rank))]
        if len(found) < self._count / 2:
            return None
        slots = Counter(self._slot_of[each] for [each] in found.values())
        label = slots.most_common(1)[0][0].label
        return SlotColumn(label or "price", Slot(0, label, found))

    def _price_rank(self, element: Element) -> tuple[bool, ...]:
        is_hidden = any(each.is_hidden for each in self._path(element))
        has_words = bool(re.search(r"[^\W\d]{3}", MONEY.sub("", element.text)))
        return (
            self._is_former(element),
            is_hidden,
            "price" not in self._names(element, 4),
            has_words,
        )

    def _is_former(self, element: Element) -> bool:
        is_struck = any(each.tag in ("del", "s", "strike") for each in self._path(element))
        return is_struck or bool(_FORMER.search(self._names(element, 2)))

    def _date(self) -> SlotColumn | None:
        for slot in self._slots:
            if DATE.search(slot.sample.get("datetime")) and self._is_usual(slot):
                return SlotColumn(slot.label or "date", _joined([slot]), "datetime")
        dates = [slot for slot in self._texts if self._is_date(slot)]
        if not dates:
            return None
        best = min(
            dates,
            key=lambda slot: (
                not self._is_usual(slot),
                self._share(slot, DATE.search) < 0.5,
                bool(slot.sample.children),
            ),
        )
        joined = _joined([best, *dates])
        return SlotColumn(best.label or "date", joined) if self._is_usual(joined) else None

    def _is_date(self, slot: Slot) -> bool:
        is_named = _DATE.search(self._names(slot.sample, 1))
        shape = re.compile(r"\d") if is_named else DATE
        return self._share(slot, lambda text: len(text) < 50 and shape.search(text)) > 0.6

    def _author(self, title: SlotColumn | None) -> SlotColumn | None:
        authors = [
            slot
            for slot in self._texts
            if self._is_usual(slot) and self._is_author(slot) and not self._is_date(slot)
            if not (title and title.slot.texts == slot.texts)
        ]
        if not authors:
            return None

        def worth(slot: Slot) -> tuple[int, ...]:
            is_link = slot.sample.tag == "a"
            return len(set(slot.texts.values())), is_link, not slot.sample.children

        return SlotColumn("author", max(authors, key=worth))

    def _is_author(self, slot: Slot) -> bool:
        element = slot.sample
        if element.size > 80 or _BY.fullmatch(element.text) or element.text.endswith(":"):
            return False
        before = element.node.prev
        return bool(
            _AUTHOR.search(self._names(element, 2))
            or (before and _BY.search(before.text().strip()))
        )

    def _image(self) -> SlotColumn | None:
        images = [
            SlotColumn("image", _joined([slot]), attribute, FieldType.URL)
            for slot in self._slots
            if slot.sample.tag == "img"
            for attribute in _IMAGE_SOURCES
        ]

        def variety(column: SlotColumn) -> int:
            return len(_addresses(column.slot, column.attribute or ""))

        most = max(map(variety, images), default=0)
        # The first is the record's own; later ones are badges and other views.
        return next((each for each in images if variety(each) >= max(0.8 * most, 2)), None)

    def _other_texts(self, chosen: list[SlotColumn]) -> list[SlotColumn]:
        used = {
            part
            for column in chosen
            if column.attribute in (None, "title")
            for each in column.slot.firsts.values()
            for part in each.subtree()
        }
        slots = []
        for slot in self._texts:
            is_sparse = len(slot.texts) < max(2, self._count / 10) and self._count > 2
            if is_sparse or fmean(each in used for each in slot.firsts.values()) > 0.7:
                continue
            if self._adds_something(slot):
                slots.append(slot)
                if slot.sample.own_text and slot.sample.size > 100:
                    # The links and stressed words of a sentence are no columns.
                    used.update(part for each in slot.firsts.values() for part in each.subtree())
        slots.sort(key=lambda slot: not self._is_usual(slot))
        return [SlotColumn(self._name(slot), slot) for slot in slots]

    def _adds_something(self, slot: Slot) -> bool:
        """Return whether a slot's own text differs between records, or marks only some of them."""
        if self._is_unseen(slot.sample) or any(map(_is_control, self._inner_path(slot.sample))):
            return False
        if slot.sample.get("datetime") and re.search(r"\d{4}", slot.sample.text):
            return False
        own = [e.own_text.strip(" ,|·") for run in slot.found.values() for e in run if e.size]
        if not any(own):
            return slot.is_repeated
        if not any(map(str.isalnum, "".join(own))):
            return False
        is_badge = len(own) < 0.7 * self._count and not slot.sample.children
        return _varies(own) or (is_badge and not own[0].endswith(":") and slot.sample.tag != "dt")

    def _other_links(self, chosen: list[SlotColumn]) -> list[SlotColumn]:
        """Return the links that every record has under the same words, such as `PDF`."""
        return [
            SlotColumn(f"{slot.sample.text} link", slot, "href", FieldType.URL)
            for slot in self._texts
            if slot.sample.tag == "a" and slot.sample.size < 20 and not _varies(slot.texts.values())
            if len(_addresses(slot, "href")) > max(self._count / 2, 1)
        ]

    def _name(self, slot: Slot, title: SlotColumn | None = None) -> str:
        element = slot.sample
        if slot.label:
            return slot.label
        if title and element in title.slot.firsts.values():
            return "title"
        if self._share(slot, lambda text: len(text) < 30 and MONEY.search(text)) > 0.6:
            return "old price" if self._is_former(element) else "price"
        units = {re.sub(r"^\(?[\d.,]+ (\w+)\)?$", r"\1", text) for text in slot.texts.values()}
        if len({each.removesuffix("s") for each in units}) == 1 and _varies(slot.texts.values()):
            return max(units, key=len)
        for each in self._inner_path(element)[:3]:
            if name := each.get("data-label") or each.get("itemprop") or _class_word(each):
                return CAMEL.sub(" ", name)
        if self._is_date(slot):
            return "date"
        if slot.is_repeated and element.tag != "p":
            return "tags"
        return "description" if fmean(map(len, slot.texts.values())) > 60 else "note"

    def _is_text(self, slot: Slot) -> bool:
        elements = [each for each in slot.firsts.values() if each.size]
        words = slot.sample.children
        is_phrase = len(words) > 1 and all(e.tag == "span" and not e.attributes for e in words)
        is_whole = slot.sample.tag in HEADINGS or bool(slot.label) or is_phrase
        return any(is_whole or each.own_text for each in elements)

    def _is_usual(self, slot: Slot) -> bool:
        return len(slot.found) >= self._count / 2

    def _is_unseen(self, element: Element) -> bool:
        classes = " ".join(each.get("class") for each in self._inner_path(element)[:2])
        is_hidden = any(each.is_hidden for each in self._inner_path(element))
        return is_hidden or bool(re.search(r"sr-only|visually-?hidden|screen-reader", classes))

    def _share(self, slot: Slot, test: Callable[[str], object]) -> float:
        return fmean(bool(test(text)) for text in slot.texts.values())

    def _path(self, element: Element) -> list[Element]:
        """Return an element and its ancestors, up to the record."""
        return [element, *takewhile(self._slot_of.__contains__, element.ancestors())]

    def _inner_path(self, element: Element) -> list[Element]:
        """Return the path less the record's own element, whose names are of the whole record."""
        path = self._path(element)
        return path if self._slot_of[element].block else path[:-1]

    def _names(self, element: Element, levels: int) -> str:
        """Return what the markup calls an element and its nearest ancestors in the record."""
        path = self._inner_path(element)[:levels]
        names = (e.get(name) for e in path for name in ("class", "itemprop", "rel", "data-testid"))
        return CAMEL.sub("-", " ".join(names)).lower()

    def _anchor(self, element: Element) -> Element | None:
        near = (*self._path(element), *element.descendants())
        return next((each for each in near if each.tag == "a" and each.get("href")), None)


def _is_control(element: Element) -> bool:
    return element.tag in CONTROLS or not {"btn", "button"}.isdisjoint(element.all_classes)


def _is_price(element: Element) -> bool:
    """Return whether an element is the smallest one that holds a whole price."""
    if not 1 < element.size <= 40 or not MONEY.search(element.text):
        return False
    return not any(child.size and MONEY.search(child.text) for child in element.children)


def _with_cents(price: Element) -> Element:
    """Return the element around a price and its cents, where those stand beside it."""
    parent = price.parent
    is_split = parent and re.fullmatch(rf"{re.escape(price.text)} ?[.,]? ?\d\d", parent.text)
    return parent if parent and is_split else price


def _is_figure(text: str) -> bool:
    is_short = len(text) < 30
    return not any(map(str.isalpha, text)) or bool(
        is_short and (MONEY.search(text) or DATE.search(text))
    )


def _varies(texts: Iterable[str]) -> bool:
    return len(set(texts)) > 1


def _addresses(slot: Slot, attribute: str) -> set[str]:
    given = {each.get(attribute) for each in slot.firsts.values()}
    return {each for each in given if each and not each.startswith(("#", "javascript:", "data:"))}


def _joined(slots: Sequence[Slot]) -> Slot:
    """Return the first slot with one element a record, and its gaps filled from the others."""
    found: dict[int, list[Element]] = {}
    for slot in slots:
        if slot.block == slots[0].block and found.keys().isdisjoint(slot.found):
            found |= {number: [each] for number, each in slot.firsts.items()}
    return Slot(slots[0].block, slots[0].label, dict(sorted(found.items())))


def _class_word(element: Element) -> str:
    """Return the telling end of a class: `job-card__location` gives `location`."""
    for name in element.classes:
        if re.search(r"[A-Z]{2}|[A-Z].?(?:[A-Z]|$)|\d", name):
            continue
        words = re.split(r"[\W_]+", CAMEL.sub("-", name.partition("--")[0].split("__")[-1]).lower())
        if telling := [word for word in words if len(word) > 2 and word not in _FILLER.split()]:
            return " ".join(telling[-2:])
    return ""
