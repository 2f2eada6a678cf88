"""Find the pages that differed from each other and have turned into one and the same notice.

A notice may carry a request id or the time, so its words are compared without their particulars.
Real pages may differ in nothing else, as "Item 7" and "Item 8" do. What tells them from a notice
is that each keeps a particular of its own from one round to the next.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from string import punctuation

# Scripts without spaces run into the id that they quote.
_WORD = re.compile(r"[!-~]+|[^\s!-~]+")
_PARTICULAR = re.compile(r"[\d/]|[a-z][A-Z].*[a-z][A-Z]|[A-Za-z]{20}|^[a-fA-F]{8,}$")
_LABELS = frozenset(["id", "ref", "reference", "request", "incident", "ray", "trace"])
_MOST_GROUPS = 20_000


def split_words(text: str) -> tuple[list[str], set[str]]:
    """Return a text's ordinary words, and its particulars: numbers, times, paths and ids."""
    words: list[str] = []
    particulars = set()
    label = ""
    for word in filter(None, (each.strip(punctuation) for each in _WORD.findall(text))):
        is_label = word.lower() in _LABELS
        if not is_label and (label or _PARTICULAR.search(word)):
            # With its label, request 7 is not taken for a remnant of item 7.
            particulars.add(label + word)
        else:
            words.append(word)
        label = word if is_label else ""
    return words, particulars


@dataclass(slots=True)
class _Group:
    pages: list[int] = field(default_factory=list)
    earlier_texts: set[int] = field(default_factory=set)


class NoticeFinder:
    """Groups changed pages by what they have become. It keeps numbers, and no text."""

    def __init__(self) -> None:
        self._groups: dict[int, _Group] = {}
        self._room = _MOST_GROUPS

    def add(self, page: int, before: str, after: str) -> None:
        if before == after:
            return
        old_words, old_particulars = split_words(before)
        words, particulars = split_words(after)
        # Where only particulars have changed, such as prices, they are what the page says.
        kept = particulars if words == old_words else particulars & old_particulars
        group = self._groups.setdefault(hash((*words, frozenset(kept))), _Group())
        group.pages.append(page)
        group.earlier_texts.add(hash(before))
        if len(self._groups) > self._room:
            # A notice on enough pages to matter has come up more than once by now.
            self._groups = {key: each for key, each in self._groups.items() if each.pages[1:]}
            self._room = len(self._groups) + _MOST_GROUPS

    def notice_pages(self) -> Sequence[int]:
        """Return the pages of the commonest notice. Copies of one page that change are none."""
        group = max(self._groups.values(), key=lambda g: len(g.earlier_texts), default=_Group())
        is_notice = len(group.earlier_texts) >= max(2, len(group.pages) / 10)
        return group.pages if is_notice else []
