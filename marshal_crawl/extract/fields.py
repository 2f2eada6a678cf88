"""Turn a selector's matches into a field's value."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from selectolax.lexbor import LexborNode

from marshal_crawl.extract.json_data import Json
from marshal_crawl.extract.links import Base
from marshal_crawl.extract.selectors import Match, Scope, Select
from marshal_crawl.extract.tree import ExtractionError, Tree
from marshal_crawl.extract.values.booleans import read_boolean
from marshal_crawl.extract.values.dates import read_date
from marshal_crawl.extract.values.errors import Ambiguous, Unreadable
from marshal_crawl.extract.values.numbers import read_number
from marshal_crawl.extract.visible import folded_text, on_one_line
from marshal_crawl.model.themes.theme import Field, FieldType

_LINKS = (FieldType.URL, FieldType.FILE)
_QUOTED_LENGTH = 80


class FieldReader:
    """Reads the fields of one page."""

    def __init__(self, tree: Tree, url: str, encoding: str) -> None:
        self.tree = tree
        # For each field that had one, a text that was not of its type.
        self.unreadable: dict[str, str] = {}
        self._url = url
        self._encoding = encoding

    @cached_property
    def _base(self) -> Base:
        own = Base(self._url, self._encoding)
        element = self.tree.root.css_first("base[href]")
        given = element and own.absolute(element.attributes["href"] or "")
        return Base(given.partition("#")[0], self._encoding) if given else own

    def read(self, field: Field, select: Select, scope: Scope) -> Any:
        """Return the first value among a selector's matches, or with `many` a list of all."""
        return self.value(field, select(self.tree, scope))

    def value(self, field: Field, matches: Iterable[Match]) -> Any:
        values = []
        for match in matches:
            if type(match) is Json and (number := _json_number(field, match)) is not None:
                if not field.many:
                    return number
                values.append(number)
                continue
            for text in _texts(field, match):
                if text and (value := self._typed(field, text)) is not None:
                    if not field.many:
                        return value
                    values.append(value)
        return values if field.many else None

    def _typed(self, field: Field, text: str) -> Any:
        if field.type in _LINKS:
            return self._base.absolute(text)
        try:
            if field.type is FieldType.NUMBER:
                return read_number(text, field.decimal)
            if field.type is FieldType.BOOLEAN:
                return read_boolean(text)
            return read_date(text, field.format) if field.type is FieldType.DATE else text
        except Unreadable as error:
            self.unreadable.setdefault(field.name, f"{text[:_QUOTED_LENGTH]!r} {error}")
            return None
        except Ambiguous as error:
            message = f"{field.selector.place}: {field.name}: {text[:_QUOTED_LENGTH]!r} {error}."
            raise ExtractionError(message) from None


def _json_number(field: Field, match: Json) -> int | float | None:
    """Return a number that JSON gives as one, which needs no `decimal`."""
    value = match.value
    is_wanted = field.type is FieldType.NUMBER and field.regex is None
    return value if is_wanted and type(value) in (int, float) and abs(value) <= 2**53 else None


def _texts(field: Field, match: Match) -> list[str]:
    text = _text(field, match)
    if field.regex is None:
        return [text]
    return [
        next(filter(None, found.groups() or (found[0],)), "").strip()
        for found in field.regex.finditer(text)
    ]


def _text(field: Field, match: Match) -> str:
    if not isinstance(match, LexborNode):
        text = match if isinstance(match, str) else match.text
        is_verbatim = field.type in _LINKS or field.type is FieldType.HTML
        return text.strip() if is_verbatim else on_one_line(text)
    if field.type is FieldType.HTML:
        return match.html or ""
    if field.type in _LINKS:
        if field.selector.column is not None and not field.selector.text:
            match = match.css_first("[href], [src]") or match
        attributes = match.attributes
        if match.tag == "a" or "href" in attributes or "src" in attributes:
            return (attributes.get("href") or attributes.get("src") or "").strip()
    return folded_text(match, part_digits=field.type is FieldType.NUMBER)
