"""Match the names that users type against the names that exist."""

import difflib
from collections.abc import Iterable

from marshal_crawl.errors import BadInput

_IGNORED = str.maketrans("", "", "_- ")
_LONGEST_QUOTED = 60


def fold(name: str) -> str:
    return name.strip().translate(_IGNORED).lower()


def nearest(name: str, known: Iterable[str]) -> str | None:
    by_folded = {fold(candidate): candidate for candidate in known}
    matches = difflib.get_close_matches(fold(name)[:_LONGEST_QUOTED], by_folded, n=1, cutoff=0.5)
    return by_folded[matches[0]] if matches else None


def unknown(kind: str, name: str, known: Iterable[str]) -> BadInput:
    names = list(known)
    guess = nearest(name, names)
    advice = f"Did you mean {guess}?" if guess else f"The known ones are {', '.join(names)}."
    return BadInput(f"Unknown {kind} {name.strip()[:_LONGEST_QUOTED]!r}. {advice}")


def split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
