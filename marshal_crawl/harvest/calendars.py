"""Bound a calendar, whose every page links to further dates."""

import re
from contextlib import suppress
from datetime import date

from marshal_crawl.model.queries import Query

_DATE = re.compile(r"((?:19|20)\d\d)-?([01]\d)(?:-?([0-3]\d))?")
# So many empty days, weeks or months are read past the last page with news, within these bounds.
_EMPTY_STEPS, _FEWEST_DAYS, _MOST_DAYS = 13, 31, 400


class Calendars:
    """Remembers, for each path, the first and the last day whose page had news."""

    def __init__(self) -> None:
        self._spans: dict[str, tuple[int, int]] = {}

    def note(self, page: Query, has_news: bool) -> None:
        if (day := day_of(page)) and (has_news or page.path not in self._spans):
            first, last = self._spans.get(page.path, (day, day))
            self._spans[page.path] = min(first, day), max(last, day)

    def is_near(self, link: Query, here: Query) -> bool:
        """Tell whether a link leads from one date to another, not far from those with news."""
        day, today = day_of(link), day_of(here)
        if not (day and today and link.path == here.path and link.path in self._spans):
            return False
        first, last = self._spans[link.path]
        reach = min(max(_EMPTY_STEPS * abs(day - today), _FEWEST_DAYS), _MOST_DAYS)
        return first - reach <= day <= last + reach


def day_of(query: Query) -> int | None:
    """Return the number of the day, or of the month's first, that a query's settings name."""
    values = dict(sorted(query.settings))
    in_parts = "-".join(values[n].zfill(2) for n in ("year", "month", "day") if n in values)
    for found in filter(None, map(_DATE.fullmatch, (*values.values(), in_parts))):
        with suppress(ValueError):
            return date(int(found[1]), int(found[2]), int(found[3] or 1)).toordinal()
    return None


def is_part_of_a_date(word: str) -> bool:
    """Tell whether a word may be the number of a day, a week or a year."""
    return re.fullmatch(r"\d\d?(?:st|nd|rd|th)?|(?:19|20)\d\d", word) is not None
