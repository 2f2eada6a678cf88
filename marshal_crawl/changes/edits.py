"""Cut the difference between two texts into edits, and show edits as a diff with marked words."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from marshal_crawl.changes.volatile import read_line

# difflib's time can grow with the square of this.
_MOST_ITEMS = 3000
# Each character of a script without spaces is a word.
_WORD = re.compile(r"\s+|[\u0e00-\u0eff\u2e80-\u9fff]|(?:[^\W\u2e80-\u9fff]|(?<=\d)[.,](?=\d))+|.")
_CONTEXT_CHARACTERS = 40


class Edit(NamedTuple):
    """Items that were replaced, and where they start in each version. One side may be empty."""

    old_start: int
    new_start: int
    old: tuple[str, ...]
    new: tuple[str, ...]


def line_edits(old: Sequence[str], new: Sequence[str]) -> Iterator[Edit]:
    """Yield the smallest edits, so that a clock is not one with the edited line beside it."""
    return (edit for edit in _split_edits(old, new) if edit.old != edit.new)


def _split_edits(old: Sequence[str], new: Sequence[str]) -> Iterator[Edit]:
    for old_at, new_at, before, after in _edits(old, new):
        most = min(len(before), len(after))
        head = most if len(before) == len(after) else _alike(before, after)
        tail = min(_alike(before[::-1], after[::-1]), most - head) if head < most else 0
        for at in range(head):
            yield Edit(old_at + at, new_at + at, before[at : at + 1], after[at : at + 1])
        old_end, new_end = len(before) - tail, len(after) - tail
        if old_end != new_end:
            yield Edit(old_at + head, new_at + head, before[head:old_end], after[head:new_end])
        for at, to in zip(range(old_end, len(before)), range(new_end, len(after)), strict=True):
            yield Edit(old_at + at, new_at + to, before[at : at + 1], after[to : to + 1])


def _alike(old: Sequence[str], new: Sequence[str]) -> int:
    """Count the leading lines that differ only in their values."""
    for count, (before, after) in enumerate(zip(old, new, strict=False)):
        if read_line(before).shape != read_line(after).shape:
            return count
    return min(len(old), len(new))


def _edits(old: Sequence[str], new: Sequence[str]) -> Iterator[Edit]:
    at = to = 0
    for old_at, new_at in [*_matches(old, new), (len(old), len(new))]:
        if old_at != at or new_at != to:
            yield Edit(at, to, tuple(old[at:old_at]), tuple(new[to:new_at]))
        at, to = old_at + 1, new_at + 1


def _matches(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Pair the places of the items that stay. Only if some have moved does that need difflib."""
    both = set(old).intersection(new)
    left = [at for at, item in enumerate(old) if item in both]
    right = [at for at, item in enumerate(new) if item in both]
    head, most = 0, min(len(left), len(right))
    while head < most and old[left[head]] == new[right[head]]:
        head += 1
    tail = 0
    while head + tail < most and old[left[-1 - tail]] == new[right[-1 - tail]]:
        tail += 1
    old_end, new_end = len(left) - tail, len(right) - tail
    pairs = list(zip(left[:head], right[:head], strict=True))
    before, after = [old[at] for at in left[head:old_end]], [new[at] for at in right[head:new_end]]
    if before and after and max(len(before), len(after)) <= _MOST_ITEMS:
        for at, to, size in SequenceMatcher(None, before, after).get_matching_blocks():
            pairs += ((left[head + at + n], right[head + to + n]) for n in range(size))
    else:
        pairs += ((left[head + at], right[head + to]) for at, to in _in_order(before, after))
    return pairs + list(zip(left[old_end:], right[new_end:], strict=True))


def _in_order(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Pair long sequences in one pass. Of two unequal items, the one that moved further goes."""
    places = [{item: at for at, item in enumerate(each)} for each in (old, new)]
    at = to = 0
    while at < len(old) and to < len(new):
        if old[at] == new[to]:
            yield at, to
            at, to = at + 1, to + 1
        elif 0 < places[1].get(old[at], -1) - to < (places[0].get(new[to], -1) - at) % len(old):
            to += 1
        else:
            at += 1


def unified_diff(old: Sequence[str], new: Sequence[str], edits: Sequence[Edit]) -> str:
    """Return these edits as a unified diff with no file names, and with a line of context."""
    hunks: list[list[Edit]] = []
    for edit in edits:
        last = hunks[-1][-1] if hunks else None
        old_at, new_at = _ends(last) if last else (0, 0)
        gap = edit.old_start - old_at
        if not last or gap > 2 or old[old_at : edit.old_start] != new[new_at : edit.new_start]:
            hunks.append([edit])
        elif gap:
            hunks[-1].append(edit)
        else:
            hunks[-1][-1] = last._replace(old=last.old + edit.old, new=last.new + edit.new)
    return "\n".join(line for hunk in hunks for line in _hunk(old, new, hunk))


def _ends(edit: Edit) -> tuple[int, int]:
    return edit.old_start + len(edit.old), edit.new_start + len(edit.new)


def _hunk(old: Sequence[str], new: Sequence[str], edits: list[Edit]) -> Iterator[str]:
    old_at, new_at, _, _ = edits[0]
    old_end, new_end = _ends(edits[-1])
    # The line beside it may be an edit that is not shown.
    if old_at and new_at and old[old_at - 1] == new[new_at - 1]:
        old_at, new_at = old_at - 1, new_at - 1
    if old_end < len(old) and new_end < len(new) and old[old_end] == new[new_end]:
        old_end, new_end = old_end + 1, new_end + 1
    yield f"@@ -{_range(old_at, old_end)} +{_range(new_at, new_end)} @@"
    for edit in edits:
        yield from (f" {line}" for line in old[old_at : edit.old_start])
        yield from (f"-{line}" for line in edit.old)
        yield from (f"+{line}" for line in edit.new)
        old_at = _ends(edit)[0]
    yield from (f" {line}" for line in old[old_at:old_end])


def _range(start: int, end: int) -> str:
    return str(start + 1) if end - start == 1 else f"{start + (end > start)},{end - start}"


def word_edits(old: str, new: str) -> list[tuple[str, str, str]]:
    """Return two texts as stretches of what stays, what goes behind it, and what comes instead."""
    before, after = _WORD.findall(old.replace("\n", " ")), _WORD.findall(new.replace("\n", " "))
    stretches: list[tuple[str, str, str]] = []
    at = 0
    for edit in _edits(before, after):
        same, gone, come = map("".join, (before[at : edit.old_start], edit.old, edit.new))
        if stretches and not same.strip():
            first, went, came = stretches.pop()
            same, gone, come = first, went + same + gone, came + same + come
        stretches.append((same, gone, come))
        at = _ends(edit)[0]
    return [*stretches, ("".join(before[at:]), "", "")]


def marked_lines(diff: str) -> list[tuple[str, list[tuple[str, bool]]]]:
    """Return each line of a diff as its sign, and its pieces with whether each has changed."""
    lines: list[tuple[str, list[tuple[str, bool]]]] = []
    for old, new, others in _groups(diff):
        pairs = _pairs(old, new)
        for sign, texts, side in (("-", old, 1), ("+", new, 2)):
            for at, text in enumerate(texts):
                pieces = [(text, True)]
                if at < len(pairs) and pairs[at]:
                    pieces = [p for s in pairs[at] for p in ((s[0], False), (s[side], True))]
                lines.append((sign, [piece for piece in pieces if piece[0]]))
        lines += [(line[0], [(line[1:], False)]) for line in others]
    return lines


def changed_words(diff: str) -> list[str]:
    """Return each edit of a diff as a short line, such as `to spend [-25-]{+99+} euros`."""
    found = []
    for old, new, _ in _groups(diff):
        pairs = _pairs(old, new)
        for at in range(max(len(old), len(new))):
            whole = [("", "".join(old[at : at + 1]), "".join(new[at : at + 1])), ("", "", "")]
            found.append(_marked(pairs[at] if at < len(pairs) and pairs[at] else whole))
    return list(filter(None, found))


def _groups(diff: str) -> Iterator[tuple[list[str], list[str], list[str]]]:
    """Yield a diff's runs: lines removed and those added for them, or else other lines."""
    for is_edit, run in groupby(filter(None, diff.split("\n")), lambda line: line[0] in "+-"):
        lines = list(run)
        old, new = ([line[1:] for line in lines if line[0] == sign] for sign in "-+")
        yield old, new, [] if is_edit else lines


def _pairs(old: list[str], new: list[str]) -> list[list[tuple[str, str, str]]]:
    """Return the word edits of each line and its successor, or none if they have little alike."""
    pairs = []
    for before, after in zip(old, new, strict=False):
        stretches = word_edits(before, after)
        kept = sum(len(same.strip()) for same, _, _ in stretches)
        pairs.append(stretches if 4 * kept >= min(len(before), len(after)) else [])
    return pairs


def _marked(stretches: list[tuple[str, str, str]]) -> str:
    parts = []
    for at, (same, gone, come) in enumerate(stretches):
        start = same[:_CONTEXT_CHARACTERS] if at else ""
        end = same[-_CONTEXT_CHARACTERS:] if gone or come else ""
        parts.append(same if len(same) <= len(start) + len(end) + 1 else f"{start}\u2026{end}")
        parts += [gone and f"[-{gone}-]", come and f"{{+{come}+}}"]
    return "".join(parts)
