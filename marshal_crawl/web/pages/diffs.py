"""Cut a difference into what a page shows: the changed words, with a little text around them."""

from marshal_crawl.changes.edits import marked_lines, word_edits

# Text, and whether it has changed.
Pieces = list[tuple[str, bool]]
_AROUND = 70
_LONGEST_CHANGE = 1000


def diff_lines(diff: str, whole: bool) -> tuple[list[tuple[str, Pieces]], bool]:
    """Return each line's sign and pieces, and whether any of the changed text is left out."""
    lines = marked_lines(diff)
    if whole:
        return lines, False
    is_cut = any(is_new and len(text) > _LONGEST_CHANGE for _, ps in lines for text, is_new in ps)
    return [(sign, _shortened(pieces)) for sign, pieces in lines], is_cut


def edited_text(old: str, new: str) -> list[tuple[str, str, str]]:
    """Return a long value as stretches of what stays, goes and comes. A short one has none."""
    if min(len(old), len(new)) <= _AROUND:
        return []
    stretches = word_edits(old, new)
    last = len(stretches) - 1
    return [
        (_elided(same, place > 0, place < last), gone, come)
        for place, (same, gone, come) in enumerate(stretches)
    ]


def _shortened(pieces: Pieces) -> Pieces:
    last = len(pieces) - 1
    return [
        (text[:_LONGEST_CHANGE] + "…" * (len(text) > _LONGEST_CHANGE), True)
        if has_changed
        else (_elided(text, place > 0 or not last, place < last), False)
        for place, (text, has_changed) in enumerate(pieces)
    ]


def _elided(text: str, keeps_start: bool, keeps_end: bool) -> str:
    if len(text) <= 3 * _AROUND:
        return text
    start, end = text[:_AROUND], text[-_AROUND:]
    # Whole words, in a script that has spaces.
    start, end = start.rpartition(" ")[0] or start, end.partition(" ")[2] or end
    return " ".join(filter(None, (start * keeps_start, "…", end * keeps_end)))
