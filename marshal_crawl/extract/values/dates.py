"""Reads a date as pages write it, in any common language, and guesses nothing."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

from marshal_crawl.extract.values.clock import (
    DATE_MARK,
    UNTIL,
    ZONE,
    in_zone,
    moment_on,
    period_named,
)
from marshal_crawl.extract.values.errors import Ambiguous, Unreadable
from marshal_crawl.extract.values.languages import is_weekday, months_named, plain_text

_ISO = re.compile(r"\d{4}-\d\d-\d\d(T[01]\d:\d\d:\d\d(?:Z|[+-]\d\d:\d\d)?)?", re.ASCII)
_NUMERIC = re.compile(
    r"(?<!\d)(?<!\d[.:])(\d{1,4})(?P<mark> ?[-./] ?)(\d\d?) ?[-./] ?(\d{1,4})(?!\d|:\d\d(?!:))"
)
_DAY = r"(?<![\d:])(?P<day>\d\d?)(?:st|nd|rd|th|er|\.?[º°]|-?го|(?P<day_dot>\.))?"
_YEAR = r"(?<!\d)(?P<year>\d{4})(?!\d)(?P<year_dot>\.)?"
_WORD = r"[^-\s\d,/:|()]{1,20}"
_WORDS = rf"(?P<name>{_WORD}(?: {_WORD}){{0,2}})"
_BY_NAME = [
    re.compile(shape, re.IGNORECASE)
    for shape in (
        rf"{_DAY}[-/ ]?{_WORDS}[,\u060c]?[-/ ]?{_YEAR}",
        # The time stands before the year in `Mon Mar 3 16:05:00 UTC 2025`.
        rf"(?<![^-\s,/:|(])(?P<name>{_WORD})[-/ ]?(?:the )?{_DAY}"
        rf"(?P<clock>,? \d\d?:\d\d(?::\d\d)?(?: [a-z]+| [-+]\d{{4}})?)?(?:, ?|[-/ ]){_YEAR}",
        rf"{_YEAR}[-/ ]{_WORDS}[-/ ]{_DAY}(?![\d:])",
    )
]
_BY_UNIT = [
    re.compile(rf"{_YEAR} ?[年년] ?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?)(?!\d) ?[日일号號]?"),
    re.compile(rf"{_DAY} (?:tháng|thg) (?P<month>\d\d?)(?:,| năm)? {_YEAR}", re.IGNORECASE),
]
# What is left of `3-5 April 2025` or `March 30 to April 2, 2025` beside its one whole date.
_OTHER_DAY = [
    re.compile(shape, re.IGNORECASE)
    for shape in (
        rf"(?<![\w.,]){_DAY}(?:\d\d?\.|/\d\d?| (?P<name>{_WORD}))?{UNTIL}{DATE_MARK}",
        rf"{DATE_MARK}{UNTIL}{_DAY}(?:$|[日일月월]|[/.]?\d\d?\.| (?P<name>{_WORD}))",
        rf"{DATE_MARK}{UNTIL}(?P<name>{_WORD}) {_DAY}(?![\d:])",
    )
]
_OTHER_CALENDAR = re.compile(
    rf"{DATE_MARK} ?(?:B\.?C\b|BCE\b|A\.?H\b|B\.?E\b|v\. ?Chr|av\. ?J|a\. ?C\b|до н|هـ|ه\.)"
)
_BUDDHIST_YEARS = range(2400, 2700)
_DIRECTIVE = re.compile(r"(%.)")
_NAME_DIRECTIVE = re.compile(r"(?<!%)(%[aAbBpZ])")
_LONGEST = 1000
_SEVERAL = "holds several dates; pick one with regex"
_NO_DATE = 'is no date that is known without a format, such as format = "%d.%m.%Y"'


def read_date(text: str, pattern: str | None) -> str:
    """Return the one date in a text, with its time and zone if it has them, in ISO 8601."""
    try:
        if not pattern and (iso := _ISO.fullmatch(text)):
            return (datetime if iso[1] else date).fromisoformat(text).isoformat()
        text = " ".join(plain_text(text).replace(DATE_MARK, " ").split())
        if len(text) > _LONGEST:
            raise Unreadable("is too long for a date; pick one with regex")
        return (_by_pattern(text, pattern) if pattern else _by_shape(text)).isoformat()
    except (Ambiguous, Unreadable):
        raise
    except (ValueError, OverflowError):
        raise Unreadable(f"does not match the format {pattern}" if pattern else _NO_DATE) from None


def _by_shape(text: str) -> date:
    found = list(_dates_in(text))
    if len({day for _, day in found}) != 1:
        raise Unreadable(_SEVERAL if found else _NO_DATE)
    rest = text
    for match, _ in found:
        rest = rest.replace(match[0], DATE_MARK + (match.groupdict().get("clock") or ""))
    day = found[0][1]
    if DATE_MARK not in rest or rest.strip(f"{DATE_MARK} .") == "":
        return day
    for shape in _OTHER_DAY:
        if (other := shape.search(rest)) and (not other["name"] or months_named(other["name"])):
            raise Unreadable(_SEVERAL)
    if _OTHER_CALENDAR.search(rest):
        raise Unreadable("is a date of another calendar or era; take it as text")
    return moment_on(day, rest)


def _dates_in(text: str) -> Iterator[tuple[re.Match[str], date]]:
    for match in _NUMERIC.finditer(text):
        yield match, _only_reading(match[1], match[3], match[4], text)
    for shape in _BY_UNIT:
        for match in shape.finditer(text):
            yield match, date(int(match["year"]), int(match["month"]), int(match["day"]))
    for shape in _BY_NAME:
        for match in shape.finditer(text):
            name, year = match["name"], int(match["year"])
            if "พ.ศ." in name or (year in _BUDDHIST_YEARS and "\u0e01" <= name[0] <= "\u0e5b"):
                name, year = name.replace("พ.ศ.", ""), year - 543
            if month := _month(name.replace("ค.ศ.", ""), match["day_dot"], match["year_dot"]):
                yield match, date(year, month, int(match["day"]))


def _month(name: str, day_dot: object, year_dot: object) -> int | None:
    """Return the number of the month with this name."""
    months = months_named(name)
    if len({month.number for month in months}) > 1:
        # Polish `7 listopada 2025` is in November, and Croatian `7. listopada 2025.` in October.
        months = {m for m in months if m.dots[0] == bool(day_dot) and m.dots[1] <= bool(year_dot)}
        if len({month.number for month in months}) != 1:
            raise Unreadable("has a name that is another month in another language")
    return min(months).number if months else None


def _only_reading(first: str, second: str, third: str, text: str) -> date:
    readings = set()
    for year, month, day in (
        (first, second, third),
        (third, second, first),
        (third, first, second),
    ):
        if len(year) in (2, 4) and len(day) <= 2 and len(month) <= 2:
            with suppress(ValueError):
                short = datetime.strptime(f"{int(year):02}", "%y").year if len(year) == 2 else 0
                readings.add(date(short or int(year), int(month), int(day)))
    if len(readings) > 1:
        raise Ambiguous('reads as two different dates. Add a format, such as format = "%d/%m/%Y"')
    if not readings:
        raise Unreadable(_NO_DATE)
    reading = readings.pop()
    is_islamic = reading.year < 1600 and re.search("[\u0600-\u06ff]", text)
    if is_islamic or reading.year in _BUDDHIST_YEARS:
        raise Unreadable("is a date of another calendar or era; take it as text")
    return reading


def _by_pattern(text: str, pattern: str) -> date:
    """Read names in any language and the zone here, and leave the digits to `strptime`."""
    if not re.search("%[YyGcx]", pattern):
        raise Unreadable(f"has no year by the format {pattern}; take it as text")
    shape, parts, zone = _compiled(pattern)
    match = shape.fullmatch(text)
    if not match:
        raise ValueError(text)
    known: list[tuple[str, str]] = []
    for part, words in zip(parts, match.groups(), strict=True):
        if part in ("%b", "%B"):
            month = _month(words, "%d." in pattern, "%Y." in pattern)
            known.append(("%m", str(month)))
        elif part == "%p":
            known.append((part, period_named(words) or ""))
        elif part == "%Z":
            zone = words
        elif part not in ("%a", "%A"):
            known.append((part, re.sub(r"\d", lambda digit: str(int(digit[0])), words)))
        elif not is_weekday(words):
            raise ValueError(words)
    formats, values = ("|".join(column) for column in zip(*known, strict=True))
    moment = datetime.strptime(values, formats)
    # strptime heeds %p only beside %I.
    if "%H" in pattern and ("%p", "pm") in known and moment.hour < 12:
        moment = moment.replace(hour=moment.hour + 12)
    elif "%H" in pattern and ("%p", "am") in known and moment.hour == 12:
        moment = moment.replace(hour=0)
    if not re.search("%[HIXc]", pattern):
        return moment.date()
    return in_zone(moment, zone) if zone and not moment.tzinfo else moment


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> tuple[re.Pattern[str], list[str], str | None]:
    """Return an expression with a group for each part of a pattern, and a zone that it spells."""
    pattern = " ".join(plain_text(pattern).split())
    parts = [part for part in _NAME_DIRECTIVE.split(pattern) if part]
    shape = "".join(f"({''.join(map(_shape_of, _DIRECTIVE.split(part)))})" for part in parts)
    zone = re.search(rf"%[MSfp][ (]*({ZONE})\)?$", pattern)
    return re.compile(shape, re.IGNORECASE), parts, zone[1] if zone else None


def _shape_of(piece: str) -> str:
    if not _DIRECTIVE.fullmatch(piece):
        return re.escape(piece)
    if piece[1] in "aAbBp":
        return r"[^\d,]{1,25}?"
    return {"%%": "%", "%Z": r"\S{1,40}"}.get(
        piece, ".{1,30}?" if piece[1] in "cxXz" else r"\d{1,6}"
    )
