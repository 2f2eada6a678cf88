"""What a typed query means. Any text means something."""

import re
from collections.abc import Callable
from typing import NamedTuple

from marshal_crawl.search.words import field_key, words_of

_QUOTES = '"“”„«»「」＂'  # noqa: RUF001
_BREAKS = r"\s，、。"  # noqa: RUF001
_PART = re.compile(
    rf"(-?)(?:([^\W\d][\w.-]*)[:：])?(?:[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?"  # noqa: RUF001
    rf"|([^{_BREAKS}{_QUOTES}]+))"
)


class Phrase(NamedTuple):
    words: tuple[str, ...]
    field: str | None = None


class Wish(NamedTuple):
    # A hit has one phrase of each list.
    wanted: list[list[Phrase]]
    unwanted: list[Phrase]


def read_query(text: str, field_names: Callable[[], list[str]]) -> Wish:
    """A name before a colon that is no field's is a word like any other."""
    wish = Wish([], [])
    parts = list(_PART.finditer(text))
    fields = set(map(field_key, field_names())) if any(part[2] for part in parts) else ()
    is_alternative = False
    for part in parts:
        if part[0] in ("OR", "AND") and wish.wanted and part is not parts[-1]:
            is_alternative = part[0] == "OR"
            continue
        minus, name, quoted, bare = part.groups("")
        if name and field_key(name) in fields:
            phrase = Phrase(words_of(quoted or bare), field_key(name))
        else:
            phrase = Phrase(words_of(f"{name} {quoted or bare}"))
        if not phrase.words:
            continue
        # `--verbose` is something to look for.
        if minus and not bare.startswith("-"):
            wish.unwanted.append(phrase)
        elif is_alternative:
            wish.wanted[-1].append(phrase)
        elif [phrase] not in wish.wanted:
            wish.wanted.append([phrase])
        is_alternative = False
    return wish
