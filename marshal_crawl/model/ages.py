"""Spans of time and moments, as people type them. Each raises ValueError with what it expected."""

import re
from collections.abc import Callable
from datetime import datetime

from marshal_crawl.errors import BadInput
from marshal_crawl.model.times import DAY_MS, now_ms

_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)")
_UNITS = {
    name: milliseconds
    for names, milliseconds in {
        "s sec second": 1000,
        "m min minute": 60_000,
        "h hour": 3_600_000,
        "d day": DAY_MS,
        "w week": 7 * DAY_MS,
        "y year": 365 * DAY_MS,
    }.items()
    for name in names.split()
}


def age(text: str) -> int:
    """In milliseconds. A bare number is refused, since a wrong guess at its unit would delete."""
    match = _AGE.fullmatch(text.strip().lower())
    unit = match and (match[2].removesuffix("s") if len(match[2]) > 2 else match[2])
    if match is None or unit not in _UNITS:
        raise ValueError("a number with a unit (s, m, h, d, w or y), such as 30d")
    return int(float(match[1]) * _UNITS[unit])


def moment(text: str) -> int:
    """An ISO 8601 date or time, local unless it has an offset, or an age."""
    try:
        if _AGE.fullmatch(text.strip().lower()):
            return max(now_ms() - age(text), 0)
        return int(datetime.fromisoformat(text.strip().upper()).timestamp() * 1000)
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            "a time such as 2030-01-31 or 2030-01-31T08:00, or an age such as 2d"
        ) from None


def read_as(name: str, read: Callable[[str], int], text: str) -> int:
    try:
        return read(text)
    except ValueError as expected:
        raise BadInput(f"{name} must be {expected}, not {text[:60]!r}.") from None
