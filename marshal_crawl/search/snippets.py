"""The passage of a hit that shows why it was found. It is plain text, never markup."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from marshal_crawl.search.query import Phrase
from marshal_crawl.search.words import composed, folded, folded_ends

_LENGTH, _LEAD = 200, 50
_MATCHES_WEIGHED = 50
_GAP = re.compile(r"[\W_]+")
Span = tuple[int, int]


class Snippet(NamedTuple):
    text: str
    # Where the query's words are: start and end in characters, in order, never overlapping.
    highlights: list[Span]

    def pieces(self) -> Iterator[tuple[str, bool]]:
        """The whole text, each piece with whether it is highlighted."""
        done = 0
        for start, end in self.highlights:
            yield self.text[done:start], False
            yield self.text[start:end], True
            done = end
        yield self.text[done:], False


class Highlighter:
    """tantivy's own would show the folded text, and mark a phrase's words wherever they stand."""

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self._phrases = {phrase.words for phrase in phrases}

    def snippet(self, texts: Iterable[str]) -> Snippet:
        text = composed(" · ".join(filter(None, texts)))
        searched = folded(text).lower()
        found = sorted(
            (*span, words)
            for words in self._phrases
            for span in islice(_places(words, searched), _MATCHES_WEIGHED)
        )
        if found and len(searched) != len(text):
            ends = folded_ends(text)
            found = [(bisect_right(ends, a), bisect_left(ends, b) + 1, w) for a, b, w in found]
        return _around(text, _best_start(found), [(start, end) for start, end, _ in found])


def _places(words: tuple[str, ...], text: str) -> Iterator[Span]:
    """`find` is several times quicker than compiling a pattern for each query."""
    start = text.find(words[0])
    while start >= 0:
        end = start + len(words[0])
        for word in words[1:]:
            if not (gap := _GAP.match(text, end)) or not text.startswith(word, gap.end()):
                break
            end = gap.end() + len(word)
        else:
            if not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum():
                yield start, end
        start = text.find(words[0], start + 1)


def _best_start(found: list[tuple[int, int, tuple[str, ...]]]) -> int:
    """The first match that has the most different phrases close behind it."""
    best = most = 0
    for index, (start, _, _) in enumerate(found):
        stop = bisect_left(found, (start + _LENGTH - _LEAD,), index)
        if (count := len({words for _, _, words in found[index:stop]})) > most:
            best, most = start, count
    return best


def _around(text: str, match: int, spans: list[Span]) -> Snippet:
    start = max(min(match - _LEAD, len(text) - _LENGTH), 0)
    if start:
        start = text.find(" ", start - 1, min(match, start + _LEAD)) + 1 or start
    end = start + _LENGTH
    if end < len(text):
        end = max(text.rfind(" ", end - _LEAD, end + 1), 0) or end
    lead = "…" if start else ""
    shift = len(lead) - start
    highlights: list[Span] = []
    for first, last in spans:
        if start <= first < end:
            first, last = first + shift, min(last, end) + shift
            if highlights and first <= highlights[-1][1]:
                first, earlier_last = highlights.pop()
                last = max(last, earlier_last)
            highlights.append((first, last))
    passage = text[start:end].replace("\n", " ").replace("\t", " ")
    return Snippet(lead + passage + ("…" if end < len(text) else ""), highlights)
