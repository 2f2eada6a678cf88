"""Describe a page on its way from the frontier to the store."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.tables import Table


class Skip(StrEnum):
    """Why a URL has no row."""

    OFFSITE = auto()
    DEPTH = auto()
    ROBOTS = auto()
    RULES = auto()
    STORE_RULES = auto()
    UNSAFE = auto()
    SIGN_IN = auto()
    NO_DOCUMENT = auto()
    LINKS_ONLY = auto()  # a spider took requests from it, and no item
    UNREADABLE_PDF = auto()
    COPY = auto()  # of a page whose documents an earlier URL gave
    FAILED = auto()  # of `documents`, which has no row to say so in
    TRAP = auto()
    VARIANT = auto()
    MAX_PAGES = auto()
    URL_LENGTH = auto()
    QUERY_VARIANTS = auto()
    DROPPED = auto()  # by a user's item pipeline or function


class QueuedUrl(NamedTuple):
    """A URL handed out to be fetched. One that is fetched ahead has no rank yet."""

    url: str
    rank: int | None
    depth: int


@dataclass(slots=True)
class Page:
    queued: QueuedUrl
    answer: FetchResult = field(repr=False)
    title: str | None = None
    # The decoded text as UTF-8: often the answer's body itself, and None for a binary one.
    text: Body | None = field(default=None, repr=False)
    links: list[str] = field(default_factory=list, repr=False)
    # For each table, a JSON array of rows in the order of `Table.element_fields`.
    elements: dict[Table, Body] = field(default_factory=dict, repr=False)
    screenshot: Body | None = field(default=None, repr=False)
    # With javascript, the visible text of the rendered page: its body may never change.
    rendered: Body | None = field(default=None, repr=False)
    pdf: Body | None = field(default=None, repr=False)
    # A JSON array, which is then all that is kept of the page.
    documents: Body | None = field(default=None, repr=False)
    # With documents: equal for pages that say the same.
    text_hash: int | None = None
    # JSON objects: how a spider asked for each link, and the columns that its pipelines changed.
    requests: Body | None = field(default=None, repr=False)
    edits: Body | None = field(default=None, repr=False)
    # JSON: what tells a variant by, if the body is not kept. See harvest/novelty.py.
    signs: Body | None = field(default=None, repr=False)
    canonical: str | None = None
    skip: Skip | None = None
    error: str | None = None
    incomplete: bool = False
    # Whether a resumed run asks again although the host answered, as after a failed capture.
    is_worth_retrying: bool = False

    @property
    def keeps_body(self) -> bool:
        return self.skip is None and self.documents is None

    def fall_short(self, error: str) -> None:
        """Record that part of what was asked for is missing."""
        self.error = f"{self.error}; {error}" if self.error else error
        self.incomplete = True


class Asset(NamedTuple):
    url: str
    answer: FetchResult
