"""Decide which rows pass a filter: the router's `where`, or the text typed above a table."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from operator import eq
from typing import Any, NamedTuple

from marshal_crawl.model.names import unknown
from marshal_crawl.model.tables import Column, Row, Type

MATCHES = ("contains", "lacks", "is", "is not")
Test = Callable[[Any], bool]


class Condition(NamedTuple):
    """Holds if the value of some column passes its test or, when negated, if none does."""

    tests: dict[Column, Test]
    is_negated: bool = False


@dataclass(frozen=True)
class Filter:
    """Passes the rows for which all conditions hold."""

    conditions: tuple[Condition, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def needs(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        """Return what must be read to give these columns."""
        tested = (column for each in self.conditions for column in each.tests)
        return tuple(dict.fromkeys([*columns, *tested]))

    def sifter(self, columns: tuple[Column, ...]) -> Callable[[Row], Row | None]:
        """Return a function that gives a row with just these columns, or None if it fails."""
        names = [column.name for column in columns]
        conditions = [
            ([(column.name, test) for column, test in tests.items()], is_negated)
            for tests, is_negated in self.conditions
        ]

        def sift(row: Row) -> Row | None:
            for tests, is_negated in conditions:
                for name, test in tests:
                    if test(row[name]):
                        if is_negated:
                            return None
                        break
                else:
                    if not is_negated:
                        return None
            return {name: row[name] for name in names}

        return sift


NO_FILTER = Filter()


def equal_to(values: dict[Column, Any]) -> Filter:
    """Pass the rows that have exactly these values. In a list, one item is enough."""

    def has(wanted: Any, value: Any) -> bool:
        return any(each == wanted for each in value or [None])

    return Filter(
        tuple(
            Condition({column: partial(has if column.many else eq, value)})
            for column, value in values.items()
        )
    )


def showing(columns: Iterable[Column], match: str, text: str) -> Filter:
    """Pass rows by what these columns show, whatever its letter case and spacing."""
    if match not in MATCHES:
        raise unknown("match", match, MATCHES)
    text, is_whole = _folded(text), match.startswith("is")
    if not text and not is_whole:
        return NO_FILTER
    # Only a text with a space can tell how a value is spaced.
    fold = _folded if is_whole or " " in text else str.casefold

    def passes(value: Any) -> bool:
        if isinstance(value, str):
            return fold(value) == text if is_whole else text in fold(value)
        # An item of a list counts by itself, and so does a number as a file has it.
        others = value if isinstance(value, list) else [str(value)] * isinstance(value, float)
        return any(map(passes, [shown_text(value), *others]))

    def passes_time(value: str | None) -> bool:
        return passes(value) or (value is not None and passes(shown_time(value)))

    def test_of(column: Column) -> Test:
        if column.many or column.type in (Type.TEXT, Type.BYTES):
            return passes
        return lru_cache(1024, typed=True)(passes_time if column.type is Type.TIME else passes)

    tests = {column: test_of(column) for column in columns}
    return Filter((Condition(tests, is_negated=match in ("lacks", "is not")),))


def shown_text(value: Any) -> str:
    """Return a value as a page shows it. A file has no text, but one not read has its URL."""
    if isinstance(value, str):
        return value
    if value is None or isinstance(value, bytes):
        return ""
    if isinstance(value, list):
        return ", ".join(filter(None, map(shown_text, value)))
    if isinstance(value, dict) and "url" in value:
        return str(value["url"])
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool) else str(value)


def shown_time(iso: str) -> str:
    return iso[:19].replace("T", " ")


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
