"""Find the passage of a hit that shows why it was found. It is plain text, never markup."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from marshal_crawl.search.query import Phrase
from marshal_crawl.search.words import composed, folded, folded_ends

_LENGTH, _LEAD = 200, 50
_MATCHES_WEIGHED = 50
# For one phrase in one text, however repetitive both are.
_WORDS_COMPARED = 100_000
_GAP = re.compile(r"[\W_]+")
Span = tuple[int, int]
Match = tuple[int, int, tuple[str, ...]]


class Snippet(NamedTuple):
    text: str
    # Where the query's words are: start and end in characters, in order, never overlapping.
    highlights: list[Span]

    def pieces(self) -> Iterator[tuple[str, bool]]:
        """Yield the whole text, each piece with whether it is highlighted."""
        done = 0
        for start, end in self.highlights:
            yield self.text[done:start], False
            yield self.text[start:end], True
            done = end
        yield self.text[done:], False


class Highlighter:
    """Marks a query's words in a hit.

    tantivy's own would show the folded text, and mark a phrase's words wherever they stand.
    """

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self._phrases = {phrase.words for phrase in phrases}

    def whole(self, text: str) -> Snippet:
        """Return all of the text, with every match highlighted."""
        text = composed(text)
        return Snippet(text, _merged(self._find(text, _WORDS_COMPARED)))

    def snippet(self, text: str) -> Snippet:
        text = composed(text)
        found = self._find(text, _MATCHES_WEIGHED)
        if len(text) <= _LENGTH:
            return Snippet(_on_one_line(text), _merged(found))
        is_simple = found and len(self._phrases) == 1
        return _passage(text, found[0][0] if is_simple else _best_start(found), found)

    def _find(self, text: str, most: int) -> list[Match]:
        searched = folded(text).lower()
        found: list[Match] = []
        for words in self._phrases:
            found += _matches(words, searched, most)
        found.sort()
        if found and len(searched) != len(text):
            ends = folded_ends(text)
            found = [(bisect_right(ends, a), bisect_left(ends, b) + 1, w) for a, b, w in found]
        return found


def _matches(words: tuple[str, ...], text: str, most: int) -> list[Match]:
    """Find the phrases in a text.

    `find` is several times quicker than compiling a pattern for each query.
    """
    found: list[Match] = []
    first, start = words[0], -1
    for _ in range(_WORDS_COMPARED // len(words)):
        if (start := text.find(first, start + 1)) < 0 or len(found) == most:
            break
        end = start + len(first)
        for word in words[1:]:
            if not (gap := _GAP.match(text, end)) or not text.startswith(word, gap.end()):
                break
            end = gap.end() + len(word)
        else:
            if not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum():
                found.append((start, end, words))
    return found


def _best_start(found: list[Match]) -> int:
    """Return the first match that has the most different phrases close behind it."""
    best = most = 0
    for index, (start, _, _) in enumerate(found):
        stop = bisect_left(found, (start + _LENGTH - _LEAD,), index)
        if (count := len({words for _, _, words in found[index:stop]})) > most:
            best, most = start, count
    return best


def _passage(text: str, match: int, found: list[Match]) -> Snippet:
    """Cut at spaces, where there are any."""
    start = max(min(match - _LEAD, len(text) - _LENGTH), 0)
    if start:
        start = text.find(" ", start - 1, min(match, start + _LEAD)) + 1 or start
    end = start + _LENGTH
    if end < len(text):
        end = max(text.rfind(" ", end - _LEAD, end + 1), 0) or end
    lead, tail = "…" if start else "", "…" if end < len(text) else ""
    shift = len(lead) - start
    shown = [(a + shift, min(b, end) + shift, words) for a, b, words in found if start <= a < end]
    return Snippet(lead + _on_one_line(text[start:end]) + tail, _merged(shown))


def _on_one_line(text: str) -> str:
    return text.replace("\n", " ").replace("\t", " ")


def _merged(found: list[Match]) -> list[Span]:
    spans: list[Span] = []
    for start, end, _ in found:
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans
