"""Cut one screenful from a listing, and count its rows.

A place is a key, so a late window costs what the first does. Its position among the rows is
passed from link to link.
"""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any, Literal, NamedTuple

from marshal_crawl.errors import NotStored
from marshal_crawl.export.filter import NO_FILTER, Filter
from marshal_crawl.export.listing import Columns, Listing
from marshal_crawl.model.tables import Row

ROWS = 50
CELL_CHARACTERS = 300
_LOOKING_SECONDS = 3.0
# From the start of looking. An estimate gains little from more.
_COUNTING_SECONDS, _ESTIMATING_SECONDS = 0.22, 0.1
# However busy the machine is, a small table is counted to its end.
_GROUPS_ALWAYS_COUNTED = 300


class Place(NamedTuple):
    at: int
    # Among the rows that share the cursor `at`.
    row: int


FIRST = Place(0, 0)


@dataclass(frozen=True)
class FileCell:
    size: int


@dataclass(frozen=True)
class Window:
    rows: list[tuple[Place, Row]]
    # Where to look for earlier rows and for later ones. None if there are none.
    previous: Place | None
    next: Place | None
    # Whether it has fewer rows than it might, because looking for them took long.
    is_cut_short: bool = False


class Count(NamedTuple):
    rows: int
    accuracy: Literal["", "about", "at least"] = ""


@dataclass(frozen=True)
class Rows:
    """The rows of a listing that pass a filter."""

    listing: Listing
    columns: Columns
    wanted: Filter = NO_FILTER
    patience: float = _LOOKING_SECONDS
    _started: float = field(default_factory=time.monotonic)

    def starting_at(self, start: Place) -> Window:
        deadline = time.monotonic() + self.patience
        previous = None if start == FIRST else start
        rows: list[tuple[Place, Row]] = []
        for place, row in self._placed(self.columns, start):
            if row is not None and len(rows) == ROWS:
                return Window(rows, previous, place)
            if place > start and time.monotonic() >= deadline:
                return Window(rows, previous, place, is_cut_short=len(rows) < ROWS)
            if row is not None:
                rows.append((place, _light_row(row)))
        return Window(rows, previous, None)

    def ending_before(self, end: Place) -> Window:
        """Return the window before a place.

        A listing is read forwards only, so this reads ever longer stretches before `end`.
        """
        deadline = time.monotonic() + self.patience
        places: list[Place] = []
        start, stretch = end, 1
        while len(places) <= ROWS and start > FIRST:
            start, stop = Place(max(start.at - stretch, 0), 0), start
            places[:0] = deque(self._places(start, stop), ROWS + 1)
            stretch *= 2
            if time.monotonic() >= deadline:
                break
        shown = places[-ROWS:]
        rows = [(place, _light_row(row)) for place, row in self._between(shown, end)]
        if len(places) > ROWS:
            return Window(rows, shown[0], end)
        return Window(rows, start if start > FIRST else None, end, is_cut_short=start > FIRST)

    def at(self, place: Place | None) -> tuple[Place, Row]:
        """Return the row at this place, or else the first."""
        for found, row in islice(self._placed(self.columns, place or FIRST), 1):
            if place in (None, found) and row is not None:
                return found, row
        raise NotStored("There is no such row, or no longer.")

    def count(self, start: Place | None, before: int) -> Count:
        """Count the rows from `start` on, as far as a moment allows, and add those before it."""
        listing = self.listing
        all_groups = None if self.wanted or start is None else listing.count_groups()
        if all_groups is not None and listing.has_one_row_a_group:
            return Count(all_groups)
        deadline = self._started + (_ESTIMATING_SECONDS if all_groups else _COUNTING_SECONDS)
        count = groups = 0
        for place, row in self._placed((), start) if start else ():
            count += row is not None
            groups += not place.row
            if groups > _GROUPS_ALWAYS_COUNTED and not place.row and time.monotonic() >= deadline:
                estimate = _rounded(count / groups * (all_groups or 0))
                if estimate > before + count:
                    return Count(estimate, "about")
                return Count(before + count, "at least")
        return Count(before + count)

    def _places(self, start: Place, stop: Place) -> Iterator[Place]:
        stretch = takewhile(lambda each: each[0] < stop, self._placed((), start))
        return (place for place, row in stretch if row is not None)

    def _between(self, places: list[Place], end: Place) -> Iterator[tuple[Place, Row]]:
        for place, row in self._placed(self.columns, places[0]) if places else ():
            if place >= end:
                return
            if row is not None:
                yield place, row

    def _placed(self, columns: Columns, start: Place) -> Iterator[tuple[Place, Row | None]]:
        """Yield None for an unwanted row and for an empty group, so that the reader gets a turn."""
        for cursor, rows in self.listing.groups(columns, self.wanted, start.at - 1):
            index = -1
            for index, row in enumerate(rows):
                if cursor != start.at or index >= start.row:
                    yield Place(cursor, index), row
            if index < 0:
                yield Place(cursor, 0), None


def light(value: Any, characters: int = CELL_CHARACTERS) -> Any:
    """Return no more of a value than is shown, and one character to tell that there is more."""
    if isinstance(value, list):
        return [light(each, characters) for each in value]
    if isinstance(value, bytes):
        return FileCell(len(value))
    # A URL stays whole, since it is also a link's target.
    is_long = isinstance(value, str) and (" " in value or not value.startswith("http"))
    return value[: characters + 1] if is_long else value


def _light_row(row: Row) -> Row:
    return {name: light(value) for name, value in row.items()}


def _rounded(estimate: float) -> int:
    return int(float(f"{estimate:.2g}"))
