"""Find a page's lists: the groups of like elements that hold records, best first.

Elements are grouped by their path and by their classes. A group is worth the text that differs
between its members, more if they are regular and have links, headings, images, prices or dates,
and less in a page's margins. A menu is no list.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, pairwise, takewhile
from statistics import fmean

from marshal_crawl.themes.infer.css import selector_for_all
from marshal_crawl.themes.infer.page import CAMEL, CONTROLS, HEADINGS, Element, Page
from marshal_crawl.themes.infer.values import DATE, MONEY

_NEVER_RECORDS = frozenset(
    ["html", "head", "body", "option", "optgroup", "select", "label", "button", "td", "th", "br"]
)
_NAVIGATION_TAGS = frozenset(("nav", "footer", "header", "dialog", "select"))
_NAVIGATION_ROLES = frozenset(
    ["navigation", "banner", "contentinfo", "menu", "menubar", "dialog", "tablist"]
)
_MARGIN = re.compile(
    r"(?<![a-z])(?:(?:sub|mega|main|top)?(?:menu|nav)|navbar|navigation|footer|header|sidebar|aside"
    r"|breadcrumbs?|filters?|facets?|pagination|pager|dropdown|cookies?|modal|drawer|related"
    r"|recommend\w*|popular|carousel|slider|swiper|faqs?|toc)(?![a-z])"
)
_RECORD_NAME = re.compile(r"item|product|result|post|card|article|entry|listing", re.IGNORECASE)
_HEADING_NAME = re.compile(r"head(?:er|ings?)?$")
# More text than this does not make a record likelier.
_FULL_RECORD = 200
_LONGEST_TAIL = 3
_MOST_DEFINITIONS = 8
_GROUPS_JUDGED = 40
_RECORDS_JUDGED = 60
_MOST_LISTS = 5
_LEAST_SCORE = 4


@dataclass
class Listing:
    """A list on a page. Each record is an element and the `tail` siblings that follow it."""

    page: Page
    records: list[Element]
    tail: int = 0
    score: float = 0
    # Like the records in place and name, but not in their parts: a heading row, an advert.
    strays: Sequence[Element] = ()

    @cached_property
    def css(self) -> str:
        blank = [stray for stray in self.strays if not stray.size]
        return selector_for_all(self.page, self.records, blank)

    @cached_property
    def all_parts(self) -> set[Element]:
        return {part for record in self.records for part in self.parts(record)}

    def blocks(self, record: Element) -> list[Element]:
        if self.tail and (definitions := _definitions(record)):
            return [record, *definitions]
        following = (record.sibling(offset + 1) for offset in range(self.tail))
        return [record, *filter(None, following)]

    def parts(self, record: Element) -> list[Element]:
        return self.page.elements[record.index : self.blocks(record)[-1].end]


def find_lists(page: Page, *, doubtful: bool = False) -> list[Listing]:
    """Return the page's lists, best first. None of them lies in or around another.

    `doubtful` takes in those that may be menus, for a caller who can tell by a second page.
    """
    judge = _Judge(page, doubtful)
    groups = {tuple(group): None for group in _groups(page) if len(group) > 1}
    likeliest = sorted(groups, key=judge.promise, reverse=True)[:_GROUPS_JUDGED]
    listings = [judge.listing(group) for group in likeliest]
    listings.sort(key=lambda listing: (-listing.score, listing.records[0].index))
    chosen: list[Listing] = []
    taken: set[Element] = set()
    for listing in listings:
        if listing.score <= (0 if doubtful else _LEAST_SCORE) or len(chosen) == _MOST_LISTS:
            break
        if taken.isdisjoint(listing.all_parts):
            wider = (each for each in listings if _is_fuller(each, listing))
            chosen.append(next((e for e in wider if taken.isdisjoint(e.all_parts)), listing))
            taken |= chosen[-1].all_parts
    # What stands beside an article does not make its page a list.
    return [] if not doubtful and all(map(judge.is_aside, chosen)) else chosen


def _is_fuller(outer: Listing, inner: Listing) -> bool:
    """Return whether a list's records lie around another's, and have more in them."""
    if outer.score < 0.7 * inner.score or not 1 <= len(outer.records) / len(inner.records) < 1.25:
        return False
    if not set(outer.records).isdisjoint(inner.records):
        return False
    added = outer.all_parts - inner.all_parts
    return inner.all_parts < outer.all_parts and any(e.own_text or e.tag == "img" for e in added)


def is_heading_row(row: Element) -> bool:
    if row.tag != "tr" or not row.parent:
        after = row.sibling(1)
        own = set(row.classes) - set(after.classes if after else row.classes)
        is_marked = any(map(_HEADING_NAME.search, own)) and row.position == 0
        return is_marked or any(cell.get("role") == "columnheader" for cell in row.children)
    if row.parent.tag in ("thead", "tfoot") or all(cell.tag == "th" for cell in row.children):
        return True
    # A first row of plain cells is one if it is all bold, or has only words above numbers.
    below = row.parent.children[1:4]
    if row.position or row.parent.position or not below or re.search(r"\d", row.text):
        return False
    if all(_is_bold(cell) for cell in row.children if cell.size):
        return not all(_is_bold(cell) for each in below for cell in each.children)
    return all(any(not re.search(r"[^\W\d]", c.text) for c in e.children if c.size) for e in below)


def _is_bold(cell: Element) -> bool:
    return any(
        part.tag in ("b", "strong") and part.size == cell.size for part in cell.descendants()
    )


def _groups(page: Page) -> Iterator[list[Element]]:
    """Yield the elements of each path, also parent by parent, and those of each class."""
    waiting = [[page.root]]
    while waiting:
        children = [child for parent in waiting.pop() for child in parent.children if child.size]
        for kind in _kinds(children):
            waiting.append(kind)
            if kind[0].tag not in _NEVER_RECORDS:
                yield kind
                yield from _split(kind, (each.parent for each in kind))
    by_class: dict[tuple[str, str], list[Element]] = defaultdict(list)
    for element in page.elements:
        if element.size and element.tag not in _NEVER_RECORDS:
            own = ("",) if element.tag == "article" else ()
            for name in element.all_classes + own:
                group = by_class[element.tag, name]
                if not group or not group[-1].contains(element):
                    group.append(element)
    yield from by_class.values()


def _kinds(elements: list[Element]) -> Iterable[list[Element]]:
    """Return the elements grouped by their tag and the commonest of their classes."""
    if len(elements) < 2:
        return [elements] if elements else []
    counts = Counter((each.tag, name) for each in elements for name in each.all_classes)

    def kind(element: Element) -> tuple[str, str]:
        # Rows are striped with classes of every name.
        names = () if element.tag == "tr" else element.all_classes
        return max(
            ((element.tag, n) for n in names), key=counts.__getitem__, default=(element.tag, "")
        )

    return _split(elements, map(kind, elements))


def _split(elements: list[Element], keys: Iterable[object]) -> Iterable[list[Element]]:
    groups = defaultdict(list)
    for element, key in zip(elements, keys, strict=True):
        groups[key].append(element)
    return groups.values()


class _Judge:
    """Scores the groups of one page."""

    def __init__(self, page: Page, takes_doubtful: bool) -> None:
        self._page, self._takes_doubtful = page, takes_doubtful
        elements = page.elements
        # For each element: whether it is in a link, a control or navigation; its place's worth.
        self._is_linked = [False] * len(elements)
        self._is_control = [False] * len(elements)
        self._is_navigation = [False] * len(elements)
        self._place = [1.0] * len(elements)
        self._landmarks = page.select("main, [role=main]")[:1]
        for element in elements[1:]:
            self._locate(element)
        self._texts_before = [0, *accumulate(bool(each.own_text) for each in elements)]
        self._content = sum(len(e.own_text) for e in elements if self._place[e.index] == 1)

    def _locate(self, element: Element) -> None:
        assert element.parent
        own, above = element.index, element.parent.index
        self._is_linked[own] = self._is_linked[above] or element.tag == "a"
        self._is_control[own] = self._is_control[above] or element.tag in CONTROLS
        self._is_navigation[own], self._place[own] = self._is_navigation[above], self._place[above]
        if not element.children or element.tag == "body":
            return
        if any(map(element.contains, self._landmarks)):
            return
        if element.tag in _NAVIGATION_TAGS or element.get("role") in _NAVIGATION_ROLES:
            self._is_navigation[own] = True
            self._place[own] = 0.1
        elif element.tag == "aside" or element.size < 0.7 * self._page.root.size:
            names = CAMEL.sub(" ", " ".join((element.get("id"), *element.all_classes))).lower()
            if element.tag == "aside" or element.is_hidden or _MARGIN.search(names):
                self._place[own] = min(self._place[own], 0.3)

    def promise(self, group: Sequence[Element]) -> float:
        """Return a quick estimate of a group's score."""
        total = 0.0
        for each in group:
            texts = self._texts_before[each.end] - self._texts_before[each.index]
            total += min(each.size, _FULL_RECORD) ** 0.5 * min(texts, 4) * self._place[each.index]
        return total

    def listing(self, group: Sequence[Element]) -> Listing:
        members = _of_one_table([each for each in group if not is_heading_row(each)])
        records = _regular(_leaders(members))
        if len(records) < 2:
            return Listing(self._page, list(group))
        kept = set(records)
        strays = [each for each in group if each not in kept]
        listing = Listing(self._page, records, _tail(records), strays=strays)
        listing.score = self._score(listing)
        return listing

    def _score(self, listing: Listing) -> float:
        count = len(listing.records)
        sample = listing.records[:: count // _RECORDS_JUDGED + 1]
        parts = [listing.parts(record) for record in sample]
        texts = [
            [e for e in each if e.own_text and not self._is_control[e.index]] for each in parts
        ]
        seen = Counter(text for each in texts for text in {e.own_text for e in each})
        links = [{e.get("href") for e in each if e.tag == "a"} - {""} for each in parts]
        all_texts = [each for own in texts for each in own]
        if _is_prose(sample, all_texts) or self._is_menu(listing, all_texts, links):
            return 0
        linked = Counter(href for each in links for href in each)
        worths = []
        for record, own_parts, own_texts, own_links in zip(
            sample, parts, texts, links, strict=True
        ):
            distinct = {e.own_text for e in own_texts if seen[e.own_text] <= 0.8 * len(sample)}
            size = min(sum(len(text) / seen[text] for text in distinct), _FULL_RECORD)
            tags = {part.tag for part in own_parts}
            short = " ".join(e.own_text for e in own_texts[:40] if len(e.own_text) < 60)
            has_link = any(linked[href] == 1 and href[0] != "#" for href in own_links)
            signs = 1 + 1.0 * has_link + 0.4 * ("img" in tags) + 0.4 * bool(tags & HEADINGS)
            signs += 0.8 * bool("time" in tags or MONEY.search(short) or DATE.search(short))
            signs += 1.0 * (record.tag == "tr" and not has_link)
            fields = (0, 0.25, 0.8, 1)[min(len(distinct), 3)]
            signs *= 1.3 if _RECORD_NAME.search(f"{record.tag} {record.get('class')}") else 1
            worths.append(max(size, 10) ** 0.5 * signs * fields * self._place[record.index])
        likeness = fmean(_likenesses([_shape(each) for each in parts]))
        # Any two or three sections of a page are a little alike.
        return float(count**0.8 * fmean(worths) * likeness) if count > 3 or likeness > 0.75 else 0

    def _is_menu(self, listing: Listing, texts: list[Element], links: list[set[str]]) -> bool:
        """Return whether a group is navigation: by its place, or as bare links of no weight."""
        records = listing.records
        if fmean(self._is_navigation[record.index] for record in records) > 0.5:
            return True
        texts = [each for each in texts if any(map(str.isalnum, each.own_text))]
        addresses = [href for own in links for href in own]
        if not texts or self._takes_doubtful:
            return all(each.own_text.isdecimal() for each in texts)
        figures = sum(bool(MONEY.search(e.own_text) or DATE.search(e.own_text)) for e in texts)
        if figures > len(links) / 2:
            return False
        if self.is_in_margin(listing) and not self._looks_like_content(listing, texts, links):
            return True
        is_short = fmean(len(each.own_text) for each in texts) <= 20
        if len(texts) > 1.2 * len(links):
            # Columns of links, unless a table's headings say what they are.
            is_all_links = len(addresses) > 0.7 * len(texts) > 2 * len(links)
            has_headings = any(map(is_heading_row, listing.strays)) or _has_head(records[0])
            return is_all_links and self._link_share(texts) > 0.85 and not has_headings
        if self.is_in_margin(listing) or len(records) < 3:
            return True
        if len({re.sub(r"\d+", "0", href) for href in addresses}) == 1 < len(set(addresses)):
            # Numbered addresses are those of records, or of a pager.
            return len(records) < 16 and all(each.own_text.isdecimal() for each in texts)
        # A few words make a record only in a list that the page is all about.
        is_headed = any(each.index < records[0].index for each in self._page.select("h1"))
        least = 8 if is_headed and records[0].parent is records[-1].parent else 50
        if is_short or not addresses:
            return len(records) < (least if is_short else 4) or self.share(listing) < 0.4
        return len(records) < 10 and self.share(listing) < 0.2

    def _looks_like_content(
        self, listing: Listing, texts: list[Element], links: list[set[str]]
    ) -> bool:
        """Return whether records are rows, or have links and pictures or words beside them."""
        if listing.records[0].tag == "tr":
            return self._link_share(texts) < 0.7
        if fmean(map(bool, links)) < 0.7 or len(listing.records) < 3:
            return False
        pictures = sum(part.tag == "img" for part in listing.all_parts)
        return pictures >= len(listing.records) or self._link_share(texts) < 0.7

    def _link_share(self, texts: list[Element]) -> float:
        linked = sum(
            len(e.own_text) for e in texts if self._is_linked[e.index] or e.tag in HEADINGS
        )
        return linked / sum(len(each.own_text) for each in texts)

    def is_in_margin(self, listing: Listing) -> bool:
        return fmean(self._place[record.index] for record in listing.records) < 0.5

    def is_aside(self, listing: Listing) -> bool:
        """Return whether a list stands in the margin of other content."""
        first = listing.records[0]
        is_outside = any(main.size and not main.contains(first) for main in self._landmarks)
        return self.is_in_margin(listing) and (is_outside or self.share(listing) < 0.5)

    def share(self, listing: Listing) -> float:
        """Return a list's text in proportion to the page's content."""
        return sum(record.size for record in listing.records) / max(self._content, 1)


def _has_head(row: Element) -> bool:
    before = row.parent and row.parent.sibling(-1)
    return bool(before and before.tag == "thead")


def _is_prose(records: list[Element], texts: list[Element]) -> bool:
    """Return whether a group is the paragraphs of a text, or its sections under plain headings."""
    if records[0].tag == "p":
        return fmean(len(record.own_text) > 0.6 * record.size for record in records) > 0.7
    links = [e for e in texts if e.tag == "a" and e.parent and e.parent.tag != "p"]
    if records[0].tag in ("article", "li") or sum(e.get("href")[:1] != "#" for e in links) >= len(
        records
    ):
        return False
    plain = [
        each for each in texts if each.tag in HEADINGS or (each.tag == "p" and not each.classes)
    ]
    paragraphs = [each.size for each in plain if each.tag == "p"]
    has_plain_headings = len(plain) - len(paragraphs) >= len(records)
    is_long = sum(paragraphs) > 0.6 * sum(len(each.own_text) for each in texts)
    is_named = bool(records[0].classes) and "section" not in records[0].get("class")
    return has_plain_headings and is_long and not is_named


def _of_one_table(rows: list[Element]) -> list[Element]:
    """Return the rows that lie under the commonest headings."""

    @cache
    def headings(section: Element | None) -> str:
        table = section and section.parent
        first = table and next((e for e in table.descendants() if e.tag == "tr"), None)
        return first.text if first and is_heading_row(first) and len(first.children) > 1 else ""

    if not rows or rows[0].tag != "tr":
        return rows
    return max(_split(rows, (headings(row.parent) for row in rows)), key=len)


def _shape(parts: Iterable[Element]) -> set[tuple[str, ...]]:
    return {
        (part.tag, *part.all_classes[:1], part.parent.tag if part.parent else "")
        for part in parts
        if part.own_text or part.tag in ("a", "img")
    }


def _likenesses(shapes: list[set[tuple[str, ...]]]) -> list[float]:
    """Return for each shape how like it is to the usual one, from 0 to 1."""
    counts = Counter(part for shape in shapes for part in shape)
    usual = {part for part, count in counts.items() if count > len(shapes) / 2}
    return [2 * len(shape & usual) / (len(shape) + len(usual) or 1) for shape in shapes]


def _leaders(group: list[Element]) -> list[Element]:
    """Return every other member where two kinds take turns, as a title row and its details do."""
    shapes = [[part.tag for part in each.subtree() if part.own_text][:3] for each in group[:40]]
    if len(shapes) < 6 or group[0].parent is not group[-1].parent:
        return group
    next_alike = fmean(a == b for a, b in pairwise(shapes))
    second_alike = fmean(a == b for a, b in zip(shapes, shapes[2:], strict=False))
    widths_differ = all(len(a.children) != len(b.children) for a, b in pairwise(group[:6]))
    return group[::2] if next_alike < 0.1 and second_alike > 0.7 and widths_differ else group


def _regular(group: list[Element]) -> list[Element]:
    """Return the members that have the parts that most of them have."""
    if group and group[0].tag == "tr":
        # A row that spans the table is a heading or a note.
        widths = sorted(len(row.children) for row in group)
        group = [row for row in group if len(row.children) > 1 or widths[len(widths) // 2] == 1]
    shapes = [_shape(each.subtree()) for each in group]
    counts = Counter(part for shape in shapes for part in shape)
    usual = {part for part, count in counts.items() if count > len(shapes) / 2}
    return [
        e for e, shape in zip(group, shapes, strict=True) if len(shape & usual) >= 0.3 * len(usual)
    ]


def _definitions(term: Element) -> list[Element]:
    """Return the `dd` elements of a `dt`. One term may have more of them than another."""
    following = filter(None, map(term.sibling, range(1, _MOST_DEFINITIONS + 1)))
    return list(takewhile(lambda each: each.tag == "dd", following)) if term.tag == "dt" else []


def _tail(records: list[Element]) -> int:
    """Return how many siblings after each record belong to it, as a `dd` does to its `dt`."""
    gaps = [b.position - a.position - 1 for a, b in pairwise(records) if a.parent is b.parent]
    if len(gaps) < len(records) / 2:
        return 0
    tail = 0
    for offset in range(1, min(*gaps, _LONGEST_TAIL) + 1):
        following = [record.sibling(offset) for record in records]
        if len({each and each.tag for each in following}) > 1 or not following[0]:
            break
        if any(each and each.size for each in following):
            if following[0].size and _shape(following[0].subtree()) == _shape(records[0].subtree()):
                break
            tail = offset
    return tail
