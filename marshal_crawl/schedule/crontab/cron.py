"""Cron expressions as cron reads them, on APScheduler's triggers.

APScheduler's own `from_crontab` counts weekdays from Monday, and wants both a day of the month
and a weekday to match where cron wants either.
"""

import re
from datetime import datetime, tzinfo

from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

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
_EXPECTED = "minute, hour, day, month and weekday, such as 30 6 * * mon-fri"


class Cron:
    """In the machine's time zone, unless another is given."""

    def __init__(self, text: str, zone: tzinfo | None = None) -> None:
        self.text = " ".join(text.lower().split())
        fields = _SHORT.get(self.text, self.text).split()
        if len(fields) != 5:
            raise ValueError(_EXPECTED)
        days, months = _numbers(fields[2], 1, 31), _numbers(fields[3], 1, 12, _MONTHS)
        weekdays = {_DAYS[number % 7] for number in _numbers(fields[4], 0, 7, _DAYS)}
        times = {
            "minute": _listed(_numbers(fields[0], 0, 59)),
            "hour": _listed(_numbers(fields[1], 0, 23)),
            "month": _listed(months),
            "timezone": zone,
        }
        by_day, by_weekday = {"day": _listed(days)}, {"day_of_week": ",".join(weekdays)}
        either = not fields[2].startswith("*") and not fields[4].startswith("*")
        choices = [by_day, by_weekday] if either else [by_day | by_weekday]
        if min(days) > max(_LONGEST_MONTHS[month - 1] for month in months):
            raise ValueError("a date that exists")
        self._trigger = OrTrigger([CronTrigger(**times, **choice) for choice in choices])

    def after(self, moment_ms: int) -> int:
        """The first matching time after this one."""
        moment = datetime.fromtimestamp(moment_ms // 1000 + 1, self._trigger.triggers[0].timezone)
        return int(self._trigger.get_next_fire_time(None, moment).timestamp()) * 1000


def _listed(numbers: set[int]) -> str:
    return ",".join(map(str, sorted(numbers)))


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
