"""Records: their identity, and the page that gave them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import orjson

from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.clues import Clue
from marshal_crawl.model.themes.theme import Theme


class KeyConflict(ValueError):
    """The theme's key would lose a record."""


@dataclass(frozen=True, slots=True)
class Attachment:
    """The value of a file field, once it is downloaded."""

    url: str
    name: str
    body: Body


@dataclass(slots=True)
class ThemePage:
    clue: Clue
    number: int
    url: str
    real_url: str
    fetched_at: int
    # What the extractor read, as UTF-8, and the encoding that the page's links are written in.
    text: Body
    encoding: str
    fits: bool
    records: dict[str, Row] = field(default_factory=dict)
    clues: list[tuple[str, str]] = field(default_factory=list)
    # The marks of this page's items that no finished walk has seen.
    unseen: list[int] = field(default_factory=list)
    # Its own and its attachments', to revalidate, each by its key in the store.
    answers: list[tuple[int, FetchResult]] = field(default_factory=list)


def page_identity(url: str, number: int, by_click: bool) -> str:
    return f"{url}#{number}" if by_click else url


def keyed(theme: Theme, records: list[Row], page: str) -> dict[str, Row]:
    """Return a page's records by their keys. Equal records are one; different ones never merge."""
    by_key: dict[str, Row] = {}
    for record in records:
        identity = _identity(theme, record, page)
        key = hashlib.blake2b(orjson.dumps(identity), digest_size=16).hexdigest()
        if by_key.setdefault(key, record) != record:
            raise KeyConflict(
                f"Two different records have the key {str(identity)[:200]}. "
                "Set key to the fields that tell them apart."
            )
    return by_key


def differing(watched: Iterable[str], old: Row, new: Row) -> list[str]:
    return [name for name in watched if old.get(name) != new.get(name)]


def _identity(theme: Theme, record: Row, page: str) -> object:
    for name in theme.key:
        if record[name] in (None, []):
            raise KeyConflict(
                f"A record has no {name}, which is in its key. Choose another key, or make "
                f"{name} required, which leaves such records out."
            )
    if theme.key:
        return [_plain(record[name]) for name in sorted(theme.key)]
    if theme.extraction.each is None:
        return page
    names = sorted(theme.watched or record)
    return {name: _plain(record[name]) for name in names if record[name] not in (None, [])}


def _plain(value: object) -> object:
    """Normalise a value for a key. 12.0 and 12 are one number."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole and isinstance(value, float) else value


def substance(theme: Theme, records: list[Row], clues: list[tuple[str, str]]) -> int:
    """Return a hash that is equal for two pages that show the same things."""
    watched = [[record[name] for name in theme.watched or record] for record in records]
    return hash(orjson.dumps([watched, clues]))
