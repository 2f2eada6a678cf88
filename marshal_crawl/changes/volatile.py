"""Recognise a line's clocks, ages, timings and counters, which change though nobody edits it."""

import re
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import chain, zip_longest
from typing import NamedTuple

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_SHORT = r"s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|moments?"
_LONG = r"d|days?|w|weeks?|mo|months?|y|yrs?|years?"
_AMOUNT = r"(?:(?:about|over|almost|less than) )?(?:\d{1,4} ?|(?:an?|one|a few) )"
_FOREIGN = r"(?:sek|seg|sec|min|stund|heure|hora|tag|jour|día|woche|semai?n|monat|mois|mes)\w*"
# Longer kinds first. A line's shape is what is left between them.
_VALUE = re.compile(
    rf"""(?<![a-z\d])(?:
    (?P<age>{_AMOUNT}(?:(?:{_SHORT}|{_LONG}),? \d\d? ?){{0,3}}(?:{_SHORT}) ago\b|just now\b
        |(?:vor|il y a|hace) (?:\d{{1,3}}|eine[mr]|une?|una) {_FOREIGN}
        |\d{{1,3}} ?(?:秒|分钟?|小时|時間|天|日)前)
    |(?P<days>{_AMOUNT}(?:(?:{_LONG}),? \d\d? ?){{0,2}}(?:{_LONG}) ago\b|yesterday\b
        |last (?:week|month|year)\b)
    |(?P<date>{_WEEKDAY}(?:\d{{4}}-\d\d-\d\dT?|\d\d?[./]\d\d?[./]\d{{4}}
        |{_DAY} {_MONTH},? \d{{4}}|{_MONTH} {_DAY},? \d{{4}})))
    |(?P<clock>(?<![\d:])\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m\b)?)
    |(?P<timing>(?<!\d)\d++(?:[.,]\d++)? ?(?:[mµμn]?s|m?secs?|(?:milli)?seconds?)\b)
    |(?P<number>(?<![a-z\d])(?=[a-f-]{{0,16}}\d)[a-f\d][a-f\d-]{{7,}}+(?![a-z])
        |\d++(?:[.,]\d++)*+)""".replace("\n        ", "").replace("\n    ", ""),
    re.IGNORECASE,
)
_MADE_IN = re.compile(
    r"\b(?:(?:generated|rendered|served|executed|processed|loaded)(?: \w+){0,2}|took|page|template|"
    r"(?:server|current|render|generation|execution|load) time(?: is)?|queries(?: in)?)\W*$",
    re.IGNORECASE,
)
_BEFORE_COUNTER = re.compile(
    r"\b(?:views|hits|aufrufe|zugriffe|viewed|(?:you are )?visitor(?: number| no)?"
    r"|(?:users|visitors) online)\W*$",
    re.IGNORECASE,
)
_AFTER_COUNTER = re.compile(
    r" ?(?:(?:page ?)?views?|hits|(?:users?|visitors?|guests?) online|aufrufe|vues|visitas)\b",
    re.IGNORECASE,
)
_READ_SO_OFTEN = re.compile(r"\b(?:read|viewed|accessed) $", re.IGNORECASE)
MONEY = re.compile(
    r"[$€£¥₹₩₽] ?\d|\d ?[$€£¥₹₩₽円元]|\b(?:EUR|USD|GBP|CHF)\b|\b(?:price|fee|cost)s?\b.{0,20}\d"
    r"|\d ?(?:euro|dollar|pound|franc)s?\b",
    re.IGNORECASE,
)
_MAY_TICK = re.compile(
    r"\d ?[mµμn]?s|\d:\d\d:|ago\b|ust now|esterday|ast [wmy]|前|vor |il y a|hace "
)
_TIME_OF_DAY = re.compile(r"^20\d{6}(\d\d)(\d\d)(\d\d)$|(?<![\d:+])(\d\d?):(\d\d)(?::(\d\d))?")
_SENTENCE_WORDS = 8
_LONGEST_LINE = 2000
_DAY_SECONDS, _ZONE_SECONDS = 86_400, 1800
# How far a page's clock may be behind the time of its fetch, and ahead of it.
_BEHIND_SECONDS, _AHEAD_SECONDS = 90, 30


class Value(NamedTuple):
    kind: str
    text: str

    @property
    def ticks(self) -> bool:
        """Tell whether it is so fine that two pages of one run may differ in it."""
        return self.kind in ("age", "days", "timing") or self.text.count(":") == 2


class Line(NamedTuple):
    """A line as its values, and the words before, between and behind them."""

    shape: tuple[str, ...]
    values: tuple[Value, ...]

    @property
    def steady(self) -> str:
        """Return its text without the values that tick."""
        values = ("\u2026" if each.ticks else each.text for each in self.values)
        return "".join(chain.from_iterable(zip_longest(self.shape, values, fillvalue="")))


@lru_cache(maxsize=4096)
def read_line(text: str) -> Line:
    shape, values, at = [], [], 0
    for match in _VALUE.finditer(text) if len(text) <= _LONGEST_LINE else ():
        shape.append(text[at : match.start()])
        values.append(Value(match.lastgroup or "", match[0]))
        at = match.end()
    return Line((*shape, text[at:]), tuple(values))


def without_ticks(text: str) -> str:
    """Return what is equal in a line on all pages, whenever each of them was made."""
    return read_line(text).steady if _MAY_TICK.search(text) else text


def unexplained(old: Line, new: Line, fetched_at: tuple[int, int]) -> frozenset[int]:
    """Return the places where two lines of one shape differ by more than the passing of time."""
    return frozenset(
        place
        for place, (before, after) in enumerate(zip(old.values, new.values, strict=True))
        if before != after and not _is_volatile(before, after, new.shape, place, fetched_at)
    )


def _is_volatile(
    old: Value, new: Value, shape: tuple[str, ...], place: int, fetched_at: tuple[int, int]
) -> bool:
    kinds = {old.kind, new.kind}
    before, after = shape[place][-40:], shape[place + 1]
    # In a sentence, "40 years ago" and "20 views" were written by someone.
    is_prose = shape[-1].endswith(".") and " ".join(shape).count(" ") >= _SENTENCE_WORDS
    if kinds <= {"age", "days"}:
        return "age" in kinds or not is_prose
    if kinds == {"number"}:
        is_counter = _BEFORE_COUNTER.search(before) or _AFTER_COUNTER.match(after)
        if after.startswith(" time"):
            is_counter = is_counter or _READ_SO_OFTEN.search(before)
        return bool(is_counter) and not is_prose and not MONEY.search(before[-2:] + new.text)
    if old.ticks and new.ticks and _MADE_IN.search(before):
        return True
    if kinds == {"clock"}:
        zone = _zone(old.text, fetched_at[0])
        return zone is not None and zone == _zone(new.text, fetched_at[1])
    return kinds == {"date"} and _are_todays((old.text, new.text), fetched_at)


def is_the_time(text: str, fetched_at: int) -> bool:
    """Tell whether a text, such as a link's value, holds the time of its fetch."""
    clock = (found := _TIME_OF_DAY.search(text)) and ":".join(filter(None, found.groups()))
    return bool(clock and _zone(clock, fetched_at) is not None)


def _zone(clock: str, fetched_at: int) -> int | None:
    """Return the time zone in which a clock shows the time of its fetch, if there is one."""
    hour, minute, second, *_ = (*map(int, re.findall(r"\d+", clock)), 0)
    if clock[-1] in "mM":
        hour = hour % 12 + 12 * (clock[-2] in "pP")
    ahead = hour * 3600 + minute * 60 + second - fetched_at // 1000 + _BEHIND_SECONDS
    zone, rest = divmod(ahead % _DAY_SECONDS, _ZONE_SECONDS)
    return zone if rest <= _BEHIND_SECONDS + _AHEAD_SECONDS else None


def _are_todays(dates: tuple[str, str], fetched_at: tuple[int, int]) -> bool:
    """Tell whether, in some time zone, each date is the day of its fetch."""
    times = [datetime.fromtimestamp(each / 1000, UTC) for each in fetched_at]
    return any(
        all(_names(text, (time + zone).date()) for text, time in zip(dates, times, strict=True))
        for zone in (timedelta(hours=hours) for hours in range(-12, 15))
    )


def _names(text: str, day: date) -> bool:
    numbers = [int(each) for each in re.findall(r"\d+", text)]
    numbers += [number for number, name in enumerate(_MONTHS, 1) if name in text.lower()]
    return sorted(numbers) == sorted((day.year, day.month, day.day))
