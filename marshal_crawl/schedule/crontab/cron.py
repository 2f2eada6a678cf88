"""Reads cron expressions as cron does, and finds their next time over changes of the clocks.

APScheduler's triggers count weekdays from Monday, fire twice in a repeated hour, and know no zone
that is given as a rule, such as `TZ=JST-9`.
"""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import count

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_SHORT = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_PART = re.compile(r"(?:\*|(\w{1,3})(?:-(\w{1,3}))?)(?:/([1-9]\d?))?", re.ASCII)
_LONGEST_SHIFT = timedelta(hours=2)
_EXPECTED = "minute, hour, day, month and weekday, such as 30 6 * * mon-fri"


class Cron:
    """A cron expression, in the machine's time zone, unless another is given."""

    def __init__(self, text: str, zone: tzinfo | None = None) -> None:
        self.text = " ".join(text.lower().split())
        fields = _SHORT.get(self.text, self.text).split()
        if len(fields) != 5:
            raise ValueError(_EXPECTED)
        self._minutes, self._hours = _numbers(fields[0], 0, 59), _numbers(fields[1], 0, 23)
        self._days, self._months = _numbers(fields[2], 1, 31), _numbers(fields[3], 1, 12, _MONTHS)
        self._weekdays = {number % 7 for number in _numbers(fields[4], 0, 7, _DAYS)}
        self._either = not fields[2].startswith("*") and not fields[4].startswith("*")
        if min(self._days) > max(_LONGEST_MONTHS[month - 1] for month in self._months):
            raise ValueError("a date that exists")
        self._zone = zone
        # A scheduler asks the same twice a second.
        self._last_answer: tuple[int, int] | None = None

    def after(self, moment_ms: int) -> int:
        """Return the first matching time after this one."""
        if self._last_answer is None or self._last_answer[0] != moment_ms:
            self._last_answer = moment_ms, self._first_after(moment_ms // 1000) * 1000
        return self._last_answer[1]

    def _first_after(self, seconds: int) -> int:
        """Look at the times nearby as well: where the clocks change, they are out of order."""
        now = datetime.fromtimestamp(seconds, self._zone).replace(tzinfo=None)
        found: list[int] = []
        until = datetime.max
        for shown in self._clock_times(now - _LONGEST_SHIFT):
            if shown > until:
                break
            found += [instant for instant in self._instants(shown) if instant > seconds]
            if found and until == datetime.max:
                until = shown + _LONGEST_SHIFT
        return min(found)

    def _clock_times(self, start: datetime) -> Iterator[datetime]:
        times = [time(h, m) for h in sorted(self._hours) for m in sorted(self._minutes)]
        for day in filter(self._is_on, map(date.fromordinal, count(start.toordinal()))):
            yield from (shown for t in times if (shown := datetime.combine(day, t)) >= start)

    def _is_on(self, day: date) -> bool:
        matches = (day.day in self._days, day.isoweekday() % 7 in self._weekdays)
        return day.month in self._months and (any if self._either else all)(matches)

    def _instants(self, shown: datetime) -> list[int]:
        """Return when the clock shows this time: once, but twice for an hourly expression."""
        first, second = (int(shown.replace(tzinfo=self._zone, fold=n).timestamp()) for n in (0, 1))
        return [first, second] if second > first and len(self._hours) == 24 else [first]


def _numbers(field: str, least: int, most: int, names: tuple[str, ...] = ()) -> set[int]:
    def number(text: str) -> int:
        value = (
            int(text) if text.isdecimal() else names.index(text) + least if text in names else -1
        )
        if not least <= value <= most:
            raise ValueError(_EXPECTED)
        return value

    found: set[int] = set()
    for part in field.split(","):
        if not (match := _PART.fullmatch(part)):
            raise ValueError(_EXPECTED)
        start, end, step = match.groups()
        first = number(start) if start else least
        last = number(end) if end else first if start and not step else most
        if names is _DAYS and last == 0 and first > 0:
            last = 7
        if last < first:
            raise ValueError(_EXPECTED)
        found.update(range(first, last + 1, int(step or 1)))
    return found
