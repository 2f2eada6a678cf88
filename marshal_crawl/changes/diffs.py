"""The difference between two texts, for people."""

from collections import Counter
from difflib import unified_diff
from itertools import islice

# difflib's time can grow with the square of this.
_MOST_LINES = 3000


def text_diff(old: str, new: str) -> str:
    """Unified, with no file names. Of long texts only the lines removed, then those added."""
    before, after = old.splitlines(), new.splitlines()
    if max(len(before), len(after)) <= _MOST_LINES:
        return "\n".join(islice(unified_diff(before, after, n=1, lineterm=""), 2, None))
    removed, added = Counter(before) - Counter(after), Counter(after) - Counter(before)
    return "\n".join(
        [*(f"-{line}" for line in removed.elements()), *(f"+{line}" for line in added.elements())]
    )
