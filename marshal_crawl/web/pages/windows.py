"""One screenful of a listing. A place is a key, so a late window costs what the first does."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from marshal_crawl.errors import NotStored
from marshal_crawl.model.tables import Row
from marshal_crawl.web.pages.listings import Columns, Filter, Groups, Listing

ROWS = 50
CELL_CHARACTERS = 300
_PATIENCE_SECONDS = 3.0


class Place(NamedTuple):
    at: int
    # Among the rows that share the cursor `at`.
    row: int


@dataclass(frozen=True)
class FileCell:
    size: int


@dataclass(frozen=True)
class Window:
    rows: list[tuple[Place, Row]]
    next: Place | None
    # Whether it has fewer rows than it might, because looking for them took long.
    is_cut_short: bool = False


def window(
    listing: Listing,
    columns: Columns,
    wanted: Filter,
    start: Place,
    patience: float = _PATIENCE_SECONDS,
) -> Window:
    deadline = time.monotonic() + patience
    rows: list[tuple[Place, Row]] = []
    for place, row in _placed(listing.read(wanted.needs(columns), start.at - 1), start):
        if row is not None and wanted.passes(row):
            if len(rows) == ROWS:
                return Window(rows, place)
            rows.append((place, {each.name: light(row.get(each.name)) for each in columns}))
        if time.monotonic() >= deadline:
            following = Place(place.at + 1, 0) if row is None else Place(place.at, place.row + 1)
            return Window(rows, following, is_cut_short=len(rows) < ROWS)
    return Window(rows, None)


def row_at(listing: Listing, columns: Columns, place: Place) -> Row:
    for found, row in islice(_placed(listing.read(columns, place.at - 1), place), 1):
        if found == place and row is not None:
            return row
    raise NotStored("There is no such row, or no longer.")


def light(value: Any, characters: int = CELL_CHARACTERS) -> Any:
    """No more of a value than is shown, and one character to tell that there is more."""
    if isinstance(value, list):
        return [light(each, characters) for each in value]
    if isinstance(value, bytes):
        return FileCell(len(value))
    # A URL stays whole, since it is also a link's target.
    is_long = isinstance(value, str) and (" " in value or not value.startswith("http"))
    return value[: characters + 1] if is_long else value


def _placed(groups: Groups, start: Place) -> Iterator[tuple[Place, Row | None]]:
    """None ends each group, so that the reader gets a turn also where there are no rows."""
    for cursor, rows in groups:
        for index, row in islice(enumerate(rows), start.row if cursor == start.at else 0, None):
            yield Place(cursor, index), row
        yield Place(cursor, 0), None
