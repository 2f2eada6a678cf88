"""Define a theme: what to take from one kind of page, and where to go from it."""

import hashlib
import re
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum, auto
from functools import cached_property
from typing import Any

from marshal_crawl.model.options import SPECS, Options
from marshal_crawl.model.tables import Column, Type
from marshal_crawl.model.themes.holds import HoldRules

URL_COLUMN = "Url"


class FieldType(StrEnum):
    TEXT = auto()
    URL = auto()
    NUMBER = auto()
    DATE = auto()
    BOOLEAN = auto()
    HTML = auto()
    FILE = auto()


@dataclass(frozen=True)
class Selector:
    """CSS or XPath, which may be empty where `json`, `column`, `header` or `parameter` is given."""

    text: str = ""
    is_xpath: bool = False
    # The file and line, for messages.
    place: str = field(default="", compare=False)
    _: KW_ONLY
    json: str | None = None
    column: str | int | None = None
    # Whether the texts of all matches make one.
    join: bool | None = None
    # For `next_page` only: a header to read; the query parameter to set, or to raise by `step`.
    header: str | None = None
    parameter: str | None = None
    step: int | None = None

    def __repr__(self) -> str:
        """Show only what is set, since a theme's version and its stored marks are made of this."""
        more = "".join(f", {name}={value!r}" for name, value in self._extras.items())
        return f"Selector(text={self.text!r}, is_xpath={self.is_xpath}{more})"

    def __str__(self) -> str:
        if not self._extras:
            return self.text
        return ", ".join(f"{name} = {value!r}" for name, value in self.settings.items())

    @property
    def settings(self) -> dict[str, str | int]:
        """Return its settings as a theme's file gives them."""
        own = {"xpath" if self.is_xpath else "css": self.text} if self.text else {}
        return {**own, **self._extras}

    @property
    def is_counter(self) -> bool:
        """Tell whether the next page is this one with a higher number."""
        return self.parameter is not None and self.settings.keys() <= {"parameter", "step"}

    @property
    def _extras(self) -> dict[str, str | int]:
        names = ("json", "column", "join", "header", "parameter", "step")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    @staticmethod
    def bare(text: str, place: str = "") -> "Selector":
        """Return CSS or XPath, whichever the text looks like."""
        text = text.strip()
        return Selector(text, text.startswith(("/", "./", "../", "(")) or text == ".", place)


@dataclass(frozen=True)
class Field:
    name: str
    selector: Selector
    type: FieldType = FieldType.TEXT
    regex: re.Pattern[str] | None = None
    required: bool = False
    many: bool = False
    watch: bool = True
    decimal: str | None = None
    format: str | None = None

    @property
    def column(self) -> Column:
        types = {
            FieldType.NUMBER: Type.NUMBER,
            FieldType.DATE: Type.DATE,
            FieldType.BOOLEAN: Type.BOOLEAN,
            FieldType.FILE: Type.BYTES,
        }
        return Column(self.name, types.get(self.type, Type.TEXT), many=self.many)


@dataclass(frozen=True)
class ClueRule:
    theme: str
    field: Field


@dataclass(frozen=True)
class Extraction:
    """What the extractor needs. `documents` uses `each` and `fields` alone."""

    each: Selector | None = None
    fields: tuple[Field, ...] = ()
    empty: Selector | None = None
    clues: tuple[ClueRule, ...] = ()
    next_page: Selector | None = None
    next_click: Selector | None = None

    @property
    def paging(self) -> Selector | None:
        return self.next_page or self.next_click

    @property
    def selectors(self) -> list[Selector]:
        fields = [*self.fields, *(rule.field for rule in self.clues)]
        chosen = [self.each, self.empty, self.paging, *(each.selector for each in fields)]
        return [each for each in chosen if each]


@dataclass(frozen=True)
class Theme:
    name: str
    extraction: Extraction
    start: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    options: Options = field(default_factory=Options)
    hold: HoldRules = field(default_factory=HoldRules)
    # The file's values other than `options` and `start`, which may hold secrets.
    source: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    # False in a store that is thrown away, where no one reads its pages or its change log.
    keeps_history: bool = True
    # Whether the list goes on by scrolling.
    scrolls: bool = False

    @property
    def clue_themes(self) -> tuple[str, ...]:
        """Return the themes that this one gives clues to."""
        return tuple(dict.fromkeys(rule.theme for rule in self.extraction.clues))

    @cached_property
    def watched(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.extraction.fields if each.watch)

    @cached_property
    def version(self) -> str:
        """Return a hash of what the theme means, and so not of its comments. It holds no secret."""
        options = [getattr(self.options, name) for name, s in SPECS.items() if not s.secret]
        meaning = repr((self.extraction, self.key, options)) + "scrolls" * self.scrolls
        return hashlib.sha256(meaning.encode()).hexdigest()[:16]
