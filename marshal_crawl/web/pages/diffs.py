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
    return [(sign, _shortened(pieces, _LONGEST_CHANGE)) for sign, pieces in lines], is_cut


def old_and_new_words(old: str, new: str) -> tuple[Pieces, Pieces]:
    """Return the pieces of a field's two values. Short ones are read whole, and get no marks."""
    if min(len(old), len(new)) <= _AROUND:
        return [(old, False)], [(new, False)]
    stretches = word_edits(old, new)
    before = [piece for same, gone, _ in stretches for piece in ((same, False), (gone, True))]
    after = [piece for same, _, come in stretches for piece in ((same, False), (come, True))]
    return _shortened(before, len(old)), _shortened(after, len(new))


def _shortened(pieces: Pieces, longest_change: int) -> Pieces:
    pieces = [piece for piece in pieces if piece[0]]
    found = []
    for place, (text, has_changed) in enumerate(pieces):
        if has_changed and len(text) > longest_change:
            text = text[:longest_change] + "…"
        elif not has_changed and len(text) > 3 * _AROUND:
            start = text[:_AROUND].rsplit(" ", 1)[0] if place or len(pieces) == 1 else ""
            end = text[-_AROUND:].split(" ", 1)[-1] if place < len(pieces) - 1 else ""
            text = " ".join(filter(None, (start, "…", end)))
        found.append((text, has_changed))
    return found
