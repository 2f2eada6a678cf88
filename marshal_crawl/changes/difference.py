"""Work out how two versions of a page differ, as blocks that other pages may share."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from marshal_crawl.changes.compare import ReadableVersion
from marshal_crawl.changes.edits import Edit, line_edits, word_edits
from marshal_crawl.changes.volatile import MONEY, is_the_time, read_line, unexplained
from marshal_crawl.model.queries import query_of, restyles
from marshal_crawl.model.urls import keep_parameters, key_of, without_tokens

_LINE_TAGS = (b"<li>", b"<div", b"<p>", b"<li ", b"<p ", b"<tr>", b"<body")
_LINE_TAG = re.compile(rb"</?(?:p|li|div|tr|ul|body)[ >]")
_WORD = re.compile(r"\w+")
_LABEL = re.compile(r"[^\W\d][^:\d]{0,30}:\s")
# In place of a value's: all that follows a label, as in "Recently viewed: ...".
BEHIND_LABEL = -1
_VALUES_OF_A_LIST = 4
_NEARBY_LINES = 50
_SENTENCE_WORDS = 8
# These show no text, and are where a page keeps its tokens.
_TEXTLESS_TAG = re.compile(rb"<(?:input|meta|link) [^<>]*>")
_TEXT_AREA_WITH_TAGS = re.compile(rb"<(?:textarea|xmp)[^<]*<[^/]")
_NO_STRETCH = (b"", b"")
_LONGEST_STRETCH = 16_384
_STRETCHES_KEPT = 1000
_PAGES_TO_AGREE = 3


class Slot(NamedTuple):
    """A line that keeps its words, and the places of the values that changed in it."""

    line: int
    places: frozenset[int]
    # Whether they are all timings, or clocks with seconds.
    ticks: bool

    @property
    def key(self) -> int:
        return key_of(f"{self.line} {sorted(self.places)}")


class Block(NamedTuple):
    """An edit or a link that came or went. It is equal on all pages that show it."""

    key: int
    slot: Slot | None = None
    # The changed words alone, which a list's excerpt has in common with the edited page.
    words: int | None = None
    is_link: bool = False
    is_title: bool = False
    # Whether a sentence has a few other words, as when an author corrects it.
    is_reworded: bool = False

    def is_among(self, keys: Collection[int]) -> bool:
        return self.key in keys or (self.slot is not None and self.slot.key in keys)


class Difference:
    """Two versions of a page. `keys` are the query parameters that count in a link, if not all."""

    def __init__(
        self, old: ReadableVersion, new: ReadableVersion, keys: Collection[str] | None
    ) -> None:
        self.old = old
        self.new = new
        self._keys = keys
        self._times = (old.version.fetched_at, new.version.fetched_at)

    @property
    def is_own(self) -> bool:
        """Tell whether it is the page's own change whatever its text: in status or bytes."""
        return self.has_new_status or (self.is_binary and not self.has_same_source)

    @property
    def has_new_status(self) -> bool:
        return self.old.version.status != self.new.version.status

    @cached_property
    def title(self) -> Block | None:
        """Return the title's edit, which is equal on all pages where the same words changed."""
        titles = self.old.version.title, self.new.version.title
        if titles[0] == titles[1]:
            return None
        old, new = (self.new.ignored.strip_text(title or "") for title in titles)
        before, after = read_line(old), read_line(new)
        if before.shape == after.shape and not unexplained(before, after, self._times):
            return None
        words = [(gone.strip(), come.strip()) for _, gone, come in word_edits(old, new)]
        is_price = any(MONEY.search(title) for title in (old, new)) and before.shape == after.shape
        owner = self.new.version.url if is_price else ""
        return Block(key_of(repr(("title", owner, words))), is_title=True)

    @property
    def is_binary(self) -> bool:
        return self.old.version.text is None or self.new.version.text is None

    @cached_property
    def has_same_source(self) -> bool:
        old, new = self.old.version, self.new.version
        if self.is_binary:
            return self.old.has_body_of(self.new)
        return (old.text, old.rendered) == (new.text, new.rendered)

    @cached_property
    def lines(self) -> tuple[list[str], list[str]]:
        return self.old.compared_lines(), self.new.compared_lines()

    @cached_property
    def edits(self) -> list[tuple[Block, Edit]]:
        """Return the edits of the text, without those that time alone has made."""
        if self.has_same_source or self.old.text is None or self.new.text is None:
            return []
        return list(self._blocks(*self.lines))

    def changed_words(self, blocks: Collection[Block]) -> frozenset[tuple[bool, str]]:
        """Return the words that came or went with these edits, and not those that only moved."""
        counts = Counter[str]()
        for block, edit in self.edits:
            if block in blocks:
                counts.update(_WORD.findall(" ".join(edit.new)))
                counts.subtract(_WORD.findall(" ".join(edit.old)))
        return frozenset((count > 0, word) for word, count in counts.items() if count)

    def slots_that_vary(self, again: bytes) -> Iterator[Slot]:
        """Yield the slots in which the source of one more fetch differs from the new version."""
        blocks = self._blocks(self.lines[1], self.new.compared_lines(again))
        return (block.slot for block, _ in blocks if block.slot)

    def _blocks(self, old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[Block, Edit]]:
        # Only HTML has a template.
        owner = "" if self.new.is_html else self.new.version.url
        for edit in line_edits(old, new):
            before, after = (list(map(read_line, side)) for side in (edit.old, edit.new))
            slot = words = None
            if len(before) == len(after) == 1:
                if before[0].shape == after[0].shape:
                    if not (places := unexplained(before[0], after[0], self._times)):
                        continue
                    slot = _slot(new, edit.new_start, places)
                else:
                    slot = _labelled_slot(edit.old[0], new, edit.new_start)
                words = _words_key(*edit.old, *edit.new)
            else:
                # A line whose values changed, among lines that came or went with it.
                shapes = {line.shape: text for line, text in zip(after, edit.new, strict=True)}
                for line, text in zip(before, edit.old, strict=True):
                    if not words and shapes.get(line.shape, text) != text:
                        words = _words_key(text, shapes[line.shape])
            steady = [[line.steady for line in side] for side in (before, after)]
            # Else an edited timing would be equal to any other of that line.
            exact = edit[2:] if steady[0] == steady[1] else None
            key = key_of(repr((owner, steady, exact)))
            yield Block(key, slot, words, is_reworded=_is_reworded(edit)), edit

    @cached_property
    def links(self) -> list[tuple[Block, str, bool]]:
        """Return each link that came or went, with its URL and whether it came."""
        old, new = self.old.version, self.new.version
        if old.links is not None and old.links == new.links:
            return []
        if self.has_same_source and old.url == new.url and not new.rendered:
            return []
        found = self._link_blocks(self.old.links, self.new.links)
        if found and self.new.ignored.selectors:
            found = self._link_blocks(self.old.heeded_links, self.new.heeded_links)
        return [] if _only_resort([url for _, url, _ in found]) and not self.edits else found

    def links_within(self, blocks: Collection[Block]) -> list[Block]:
        """Return the links that came or went with these edits, and stand on no other line."""
        edits = [edit for block, edit in self.edits if block in blocks]
        found = []
        for block, url, came in self.links:
            links = (self.new if came else self.old).line_links
            lines = {line for edit in edits for line in (edit.new if came else edit.old)}
            if (own := {line for line, urls in links.items() if url in urls}) and own <= lines:
                found.append(block)
        return found

    def _link_blocks(self, old: list[str], new: list[str]) -> list[tuple[Block, str, bool]]:
        path = urlsplit(self.new.version.url).path
        found = []
        for came, these, others in ((True, new, old), (False, old, new)):
            known = set(others)
            fresh = list(filterfalse(known.__contains__, these))
            if fresh and "?" in "".join(others):
                known = {_target(url, self._keys, self._times[not came]) for url in others}
            for url in fresh:
                if (plain := _target(url, self._keys, self._times[came])) not in known:
                    known.add(plain)
                    # "Sign in" and "Share" name the page that they are on.
                    address, _, query = plain.partition("?")
                    plain = address if len(path) > 1 and path in unquote(query) else plain
                    found.append((Block(key_of(f"{came} {plain}"), is_link=True), url, came))
        return found


def _only_resort(urls: Sequence[str]) -> bool:
    """Tell whether all are views of one list, as a link is that keeps a session's last order."""
    queries = list(map(query_of, urls))
    return len({each.page for each in queries}) == 1 and any(restyles(q.settings) for q in queries)


def _is_reworded(edit: Edit) -> bool:
    if not (len(edit.old) == len(edit.new) == 1 and edit.new[0].endswith(".")):
        return False
    old, new = (set(side[0].split()) for side in (edit.old, edit.new))
    return len(new) >= _SENTENCE_WORDS and len(old ^ new) * 3 <= len(old & new)


def _words_key(old: str, new: str) -> int:
    return key_of(repr([each[1:] for each in word_edits(old, new)]))


def _slot(lines: Sequence[str], at: int, places: frozenset[int]) -> Slot | None:
    line = read_line(lines[at])
    # A bare number is known by its label.
    label = lines[at - 1] if at and not any(map(str.isalpha, "".join(line.shape))) else ""
    if MONEY.search(f"{label} {lines[at]}"):
        return None
    ticks = all(line.values[place].ticks for place in places)
    if own_label := _LABEL.match(lines[at]):
        is_list = len(line.values) >= _VALUES_OF_A_LIST and 2 * len(places) > len(line.values)
        return Slot(
            _label_key(own_label[0], lines, at),
            places | {BEHIND_LABEL} if is_list else places,
            ticks,
        )
    return Slot(key_of(repr((read_line(label).shape, line.shape))), places, ticks)


def _labelled_slot(old: str, lines: Sequence[str], at: int) -> Slot | None:
    label = _LABEL.match(lines[at])
    if not label or not old.startswith(label[0]) or MONEY.search(lines[at]):
        return None
    return Slot(_label_key(label[0], lines, at), frozenset({BEHIND_LABEL}), False)


def _label_key(label: str, lines: Sequence[str], at: int) -> int:
    """Return a key for a label, and for how many of the lines around it have it too."""
    around = (lines[max(at - _NEARBY_LINES, 0) : at], lines[at + 1 : at + _NEARBY_LINES])
    return key_of(repr((label, [sum(line.startswith(label) for line in side) for side in around])))


def _target(url: str, keys: Collection[str] | None, fetched_at: int) -> str:
    """Return a link without what does not count. Some servers shuffle its parameters."""
    if "?" not in url:
        return url
    plain = without_tokens(url) if keys is None else keep_parameters(url, keys)
    address, sign, query = plain.partition("?")
    # As in a link to what is new since this fetch.
    values = {pair: unquote(pair.partition("=")[2]) for pair in query.split("&")}
    pairs = (pair for pair, value in values.items() if not is_the_time(value, fetched_at))
    return address + sign + "&".join(sorted(pairs))


class KnownStretches:
    """Spare the parsing of a page whose source changed in the same bytes as other pages'."""

    def __init__(self) -> None:
        self._blocks: dict[tuple[bytes, bytes], list[Block]] = {}
        self._agreeing = Counter[tuple[bytes, bytes]]()

    def blocks_of(self, difference: Difference) -> list[Block]:
        """Return the blocks of the difference's edits."""
        # A PDF's text is slow to read, and its bytes decide.
        if difference.is_binary or difference.has_same_source:
            return []
        stretch = _changed_stretch(difference)
        if stretch == _NO_STRETCH:
            return []
        if stretch and self._agreeing[stretch] >= _PAGES_TO_AGREE:
            return self._blocks[stretch]
        blocks = [block for block, _ in difference.edits]
        if stretch:
            if len(self._blocks) == _STRETCHES_KEPT:
                self._blocks.clear()
                self._agreeing.clear()
            # What one page hides another may show, so "no edit" is never taken over.
            agrees = self._blocks.setdefault(stretch, blocks) == blocks and blocks
            self._agreeing[stretch] += 1 if agrees else -_STRETCHES_KEPT
        return blocks


def _changed_stretch(difference: Difference) -> tuple[bytes, bytes] | None:
    """Return both sources from their first to their last difference, in whole lines of text."""
    if difference.new.version.rendered or not difference.new.is_html:
        return None
    old, new = difference.old.source, difference.new.source
    if old is None or new is None:
        return None
    head = _same_bytes(old, new)
    is_in_token = _TEXTLESS_TAG.match(new, max(new.rfind(b"<", 0, head), 0))
    # A text area shows tags as they are.
    if is_in_token and not _TEXT_AREA_WITH_TAGS.search(new):
        old, new = _TEXTLESS_TAG.sub(b"", old), _TEXTLESS_TAG.sub(b"", new)
        if old == new:
            return _NO_STRETCH
        head = _same_bytes(old, new)
    tail = _same_bytes(old[: head - 1 : -1], new[: head - 1 : -1]) if head else 0
    if max(len(old), len(new)) - head - tail > _LONGEST_STRETCH:
        return None
    start = 0
    for tag in _LINE_TAGS:
        start = max(start, new.rfind(tag, start, head))
    tail = len(new) - end.end() if (end := _LINE_TAG.search(new, len(new) - tail)) else 0
    if len(new) - start - tail > 2 * _LONGEST_STRETCH:
        return None
    return old[start : len(old) - tail], new[start : len(new) - tail]


def _same_bytes(one: bytes, other: bytes) -> int:
    """Count the bytes that both start with."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one.startswith(other[low:middle], low) else (low, middle - 1)
    return low
