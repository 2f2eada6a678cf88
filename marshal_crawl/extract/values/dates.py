"""Dates as pages write them, with nothing guessed. The result is ISO 8601."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from email.utils import parsedate_to_datetime

from marshal_crawl.extract.values.errors import Ambiguous, Unreadable

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# In `2025-04-03 10:00-12:00`, the last part is the end of a span, not an offset.
_ISO = re.compile(
    r"(\d{4}-\d\d-\d\d(?! \d\d:\d\d ?-\d\d:)[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)"
    r"(?: ?([+-]\d\d:?\d\d)|Z| (?:UTC|GMT)(?! ?[+-]\d))"
)
_MAIL = re.compile(r"\d\d? \w{3} \d{4} \d\d:\d\d(?::\d\d)? (?:GMT|UTC?|[+-]\d{4})")
_NUMERIC = re.compile(r"(?<![\d.])(\d{1,4}) ?[-./年] ?(\d\d?) ?[-./月] ?(\d{1,4})(?!\d)")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<year>\d{4})(?!\d)"
_NAMED = (
    re.compile(rf"\b{_DAY}[ -](?:of )?{_MONTH},?[ -]{_YEAR}", re.IGNORECASE),
    re.compile(rf"\b{_MONTH} {_DAY},? {_YEAR}", re.IGNORECASE),
)
_UNTIL = r" ?(?:[-\u2013\u2014&]|to|and|until) ?"
# What stands before the only whole date of `3-5 April 2025` or `March 30 to April 2, 2025`.
_FIRST_DAY = re.compile(rf"(?<![\w:.,]){_DAY}(?: {_MONTH})?{_UNTIL}$", re.IGNORECASE)
_HALF = r" ?[ap]\.?m\b"
_CLOCK = re.compile(
    rf"(?:[ ,T日]|at)*(\d\d?)(?:(?:[:時时]|\.(?=\d\d{_HALF}))(\d\d)(?:[:分](\d\d))?|(?={_HALF}))"
    # `5:00 - 7:00 pm` does not say whether it starts in the morning.
    rf"(?: ?([ap])\.?m\b|(?!:\d|{_UNTIL}[\d:.]+{_HALF}))",
    re.IGNORECASE,
)
_SEVERAL = "holds several dates; pick one with regex"
_NO_DATE = 'is no date that is known without a format, such as format = "%d.%m.%Y"'


def read_date(text: str, pattern: str | None) -> str:
    try:
        return _by_pattern(text, pattern) if pattern else _by_shape(text)
    except (Ambiguous, Unreadable):
        raise
    except (ValueError, OverflowError):
        raise Unreadable(f"does not match the format {pattern}" if pattern else _NO_DATE) from None


def _by_pattern(text: str, pattern: str) -> str:
    moment = datetime.strptime(text, pattern)
    return (moment if re.search("%[HIXc]", pattern) else moment.date()).isoformat()


def _by_shape(text: str) -> str:
    if zoned := _ISO.search(text):
        return datetime.fromisoformat(zoned[1] + (zoned[2] or "Z")).isoformat()
    if zoned := _MAIL.search(text):
        return parsedate_to_datetime(zoned[0]).isoformat()
    found = [match for shape in (_NUMERIC, *_NAMED) for match in shape.finditer(text)]
    if len(found) != 1:
        raise Unreadable(_SEVERAL if found else _NO_DATE)
    [match] = found
    if match.re is _NUMERIC:
        day = _only_reading(match[1], match[2], match[3])
    elif _FIRST_DAY.search(text, 0, match.start()):
        raise Unreadable(_SEVERAL)
    else:
        month = _MONTHS.index(match["month"][:3].lower()) + 1
        day = date(int(match["year"]), month, int(match["day"]))
    clock = _CLOCK.match(text, match.end())
    return (datetime.combine(day, _time(clock)) if clock else day).isoformat()


def _only_reading(first: str, second: str, third: str) -> date:
    readings = set()
    for year, month, day in (
        (first, second, third),
        (third, second, first),
        (third, first, second),
    ):
        if len(year) in (2, 4) and len(day) <= 2 and len(month) <= 2:
            with suppress(ValueError):
                full = datetime.strptime(year, "%y").year if len(year) == 2 else int(year)
                readings.add(date(full, int(month), int(day)))
    if len(readings) > 1:
        raise Ambiguous('reads as two different dates. Add a format, such as format = "%d/%m/%Y"')
    if not readings:
        raise Unreadable(_NO_DATE)
    return readings.pop()


def _time(clock: re.Match[str]) -> time:
    hour = int(clock[1])
    if clock[4]:
        hour = hour % 12 + (12 if clock[4].lower() == "p" else 0)
    return time(hour, int(clock[2] or 0), int(clock[3] or 0))
