"""Read a typed query, of which any text means something, and match it against the index."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tantivy import Occur, Query, Searcher

from marshal_crawl.model.themes.theme import URL_COLUMN
from marshal_crawl.search.documents import CONTENT, OVERFLOW, SCHEMA, SLOTS, TEMPLATE
from marshal_crawl.search.words import field_key, words_of

_QUOTES = '"“”„«»「」＂'  # noqa: RUF001
_BREAKS = r"\s，、。"  # noqa: RUF001
_PART = re.compile(
    rf"(-?)(?:([^\W\d][\w.-]*)[:：])?(?:[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?"  # noqa: RUF001
    rf"|([^{_BREAKS}{_QUOTES}]+))"
)
_LONGEST_PHRASE = 32


class Phrase(NamedTuple):
    words: tuple[str, ...]
    field: str | None = None


class ParsedQuery(NamedTuple):
    # A hit has one phrase of each list.
    wanted: list[list[Phrase]]
    unwanted: list[Phrase]


def read_query(text: str, field_names: Callable[[], list[str]]) -> ParsedQuery:
    """Read a query. A name before a colon that is no field's is a word like any other."""
    wish = ParsedQuery([], [])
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


class Matcher:
    """Makes tantivy's queries, for one state of the index."""

    def __init__(self, searcher: Searcher) -> None:
        layouts = [layout for layout, _ in searcher.terms_with_prefix("layout", "")]
        widest = max((layout.count(" ") + 1 for layout in layouts), default=1)
        self._slots_in_use = (*SLOTS, OVERFLOW)[:widest]
        # For each name and slot, the layouts that put it there.
        self._places = defaultdict[str, dict[str, list[str]]](dict)
        for layout in layouts:
            for slot, name in zip(SLOTS, layout.split(" "), strict=False):
                self._places[name].setdefault(slot, []).append(layout)

    def query(self, phrase: Phrase) -> Query:
        words, name = phrase
        if name is None:
            return any_of([_within(slot, words) for slot in self._slots_in_use])
        in_slots = [
            labelled("layout", layouts).and_must_match(_within(slot, words))
            for slot, layouts in self._places.get(name, {}).items()
        ]
        as_url = [_within("url", words)] if name == field_key(URL_COLUMN) else []
        return any_of([*in_slots, _within(f"named.{name}", words), *as_url])


def in_template(phrase: Phrase) -> Query:
    is_text = phrase.field in (None, field_key(CONTENT))
    return _within(TEMPLATE, phrase.words) if is_text else Query.empty_query()


def labelled(field: str, labels: Sequence[str]) -> Query:
    """Return a filter, which adds nothing to the score."""
    terms = [Query.term_query(SCHEMA, field, label, "basic") for label in labels]
    return Query.const_score_query(any_of(terms), 0)


def any_of(queries: list[Query]) -> Query:
    if len(queries) == 1:
        return queries[0]
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _within(field: str, words: tuple[str, ...]) -> Query:
    if len(words) == 1:
        return Query.term_query(SCHEMA, field, words[0], "freq")
    if len(words) <= _LONGEST_PHRASE:
        return Query.phrase_query(SCHEMA, field, list(words))
    # A phrase costs its length times its words' occurrences, so repeated parts are asked once.
    starts = range(0, len(words) - _LONGEST_PHRASE // 2, _LONGEST_PHRASE // 2)
    parts = dict.fromkeys(words[start : start + _LONGEST_PHRASE] for start in starts)
    return Query.boolean_query([(Occur.Must, _within(field, part)) for part in parts])
