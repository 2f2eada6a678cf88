"""Define the seven tables.

Views, stored rows, output and the docs' reference all follow from this.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import cached_property
from typing import Any

from marshal_crawl.model.names import fold, unknown

Row = dict[str, Any]


class Type(StrEnum):
    TEXT = auto()
    INTEGER = auto()
    NUMBER = auto()
    BOOLEAN = auto()
    TIME = auto()
    # A day, with the time and the zone where the page gives them.
    DATE = auto()
    BYTES = auto()


class Source(Enum):
    PAGE = auto()
    CAPTURE = auto()
    CAPTURE_TIME = auto()
    POSITION = auto()
    ELEMENT = auto()
    ASSET = auto()


_OF_THE_BROWSER = (Source.CAPTURE, Source.CAPTURE_TIME)


@dataclass(frozen=True)
class Column:
    name: str
    type: Type = Type.TEXT
    source: Source = Source.PAGE
    nullable: bool = True
    key: bool = False
    # Whether a value is a list of the type.
    many: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: tuple[Column, ...]

    @cached_property
    def view(self) -> str:
        return self.name.lower().replace("-", "_")

    @cached_property
    def spellings(self) -> tuple[str, str]:
        return fold(self.name), fold(self.name.removeprefix("Page-"))

    @cached_property
    def has_assets(self) -> bool:
        return any(column.source is Source.ASSET for column in self.columns)

    @property
    def element_fields(self) -> tuple[str, ...]:
        """Return the order of a stored element's values.

        With assets, the asset's key follows them.
        """
        return tuple(column.name for column in self.columns if column.source is Source.ELEMENT)

    def column(self, name: str) -> Column:
        """Find a column. An exact name wins, since a theme's field `url` may stand beside `Url`."""
        for column in self.columns:
            if column.name == name:
                return column
        for column in self.columns:
            if fold(column.name) == fold(name):
                return column
        raise unknown(f"{self.name} column", name, (column.name for column in self.columns))

    def select(self, names: Iterable[str] | None) -> tuple[Column, ...]:
        """Return the columns that a user means. None means all that need no browser."""
        if names is None:
            return tuple(each for each in self.columns if each.source not in _OF_THE_BROWSER)
        chosen: list[Column] = []
        for name in names:
            chosen += self.columns if fold(name) == "all" else [self.column(name)]
        return tuple(dict.fromkeys(chosen))


def _http(source: Source) -> tuple[Column, ...]:
    return (
        Column("StatusCode", Type.INTEGER, source),
        Column("StatusDescription", Type.TEXT, source),
        Column("ResponseUrl", Type.TEXT, source),
        Column("Method", Type.TEXT, source),
        Column("ProtocolVersion", Type.TEXT, source),
        Column("ContentType", Type.TEXT, source),
        Column("CharacterSet", Type.TEXT, source),
        Column("ContentEncoding", Type.TEXT, source),
        Column("ContentLength", Type.INTEGER, source),
        Column("LastModified", Type.TIME, source),
        Column("Server", Type.TEXT, source),
        Column("LoadTime", Type.INTEGER, source),
        Column("MD5", Type.TEXT, source),
        Column("Error", Type.TEXT, source),
    )


def _asset(name: str, content: str) -> tuple[Column, ...]:
    return (
        *_http(Source.ASSET),
        Column(name, Type.TEXT, Source.ASSET),
        Column(content, Type.BYTES, Source.ASSET),
    )


_URL = Column("Url", nullable=False, key=True)


def _child(name: str, element_fields: str, asset: tuple[Column, ...] = ()) -> Table:
    position = Column("Position", Type.INTEGER, Source.POSITION, nullable=False, key=True)
    elements = (Column(field, source=Source.ELEMENT) for field in element_fields.split())
    return Table(name, (_URL, position, *elements, *asset))


PAGE = Table(
    "Page",
    (
        _URL,
        Column("Title"),
        *_http(Source.PAGE),
        Column("Depth", Type.INTEGER, nullable=False),
        Column("ParentUrl"),
        Column("TitlePath", nullable=False),
        Column("TitlePathRoot", nullable=False),
        Column("SuggestedName"),
        Column("FetchedAt", Type.TIME, nullable=False),
        Column("Account"),
        Column("ContentIsBase64", Type.BOOLEAN, nullable=False),
        Column("Content"),
        Column("Image", Type.BYTES, Source.CAPTURE),
        Column("Pdfa", Type.BYTES, Source.CAPTURE),
        Column("Canonical"),
        Column("Redirects", many=True),
        Column("ImageFetchedAt", Type.TIME, Source.CAPTURE_TIME),
        Column("PdfaFetchedAt", Type.TIME, Source.CAPTURE_TIME),
    ),
)
# A later harvest without captures leaves them as they were, so each has a time of its own.
CAPTURE_TIMES = {PAGE.column(name): PAGE.column(f"{name}FetchedAt") for name in ("Image", "Pdfa")}
AHREF = _child("Page-AHref", "Href AbsoluteUrl Title Content Raw")
HEADER = _child("Page-Header", "Name Value")
IMAGE = _child("Page-Image", "Src AbsoluteUrl Alt Title Raw", _asset("SuggestedName", "Original"))
LINK = _child("Page-Link", "Href AbsoluteUrl Rel", _asset("Name", "File"))
META = _child("Page-Meta", "Name Content Charset Http-equiv Property Scheme Raw")
SCRIPT = _child("Page-Script", "Src AbsoluteUrl", _asset("Name", "File"))

TABLES = (PAGE, AHREF, HEADER, IMAGE, LINK, META, SCRIPT)
ELEMENT_TABLES = (AHREF, IMAGE, LINK, META, SCRIPT)
# An extract file or a function adds columns.
DOCUMENTS = Table("documents", (Column("Url", nullable=False), Column("Title"), Column("Content")))
SKIPPED = Table("skipped", (_URL, Column("Reason", nullable=False), Column("ParentUrl")))


def table_named(name: str, among: tuple[Table, ...] = (*TABLES, DOCUMENTS)) -> Table:
    folded = fold(name)
    for table in among:
        if folded in table.spellings:
            return table
    raise unknown("table", name, (table.name for table in among))
