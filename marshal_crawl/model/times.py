"""Read and show times. They are stored as milliseconds since 1970, and shown in local time."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache

from marshal_crawl.errors import BadInput

DAY_MS = 86_400_000
# Every platform can turn these into local time.
_FIRST, _LAST = 0, 32_500_000_000
_EARLY = 2 * 86_400
# .NET sends the year 0001 for no date, which the parser would take for 2001.
_FIRST_CENTURY = re.compile(r"[a-z][ -]00\d\d ", re.IGNORECASE)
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


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def local_iso(milliseconds: int) -> str:
    return _local_iso(milliseconds // 1000)


@lru_cache(maxsize=4096)
def _local_iso(seconds: int) -> str:
    # Windows cannot look up the zone for the first hours of 1970.
    zone = datetime.fromtimestamp(max(seconds, _EARLY), UTC).astimezone().tzinfo
    return datetime.fromtimestamp(seconds, zone).isoformat()


@lru_cache(maxsize=4096)
def parse_http_date(text: str) -> int | None:
    if _FIRST_CENTURY.search(text):
        return None
    parse = datetime.fromisoformat if text[4:5] == "-" else parsedate_to_datetime
    try:
        moment = parse(text)
    except (ValueError, OverflowError):
        return None
    seconds = int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    return seconds * 1000 if _FIRST <= seconds <= _LAST else None


def age(text: str) -> int:
    """Read an age as milliseconds. A bare number is refused, since a wrong unit would delete."""
    match = _AGE.fullmatch(text.strip().lower())
    unit = match and (match[2].removesuffix("s") if len(match[2]) > 2 else match[2])
    if match is None or unit not in _UNITS:
        raise ValueError("a number with a unit (s, m, h, d, w or y), such as 30d")
    return int(float(match[1]) * _UNITS[unit])


def moment(text: str) -> int:
    """Read an ISO 8601 date or time, local unless it has an offset, or an age."""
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
