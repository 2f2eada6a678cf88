"""Times are stored as milliseconds since 1970, and shown in local time with its offset."""

import re
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache

DAY_MS = 86_400_000
# Every platform can turn these into local time.
_FIRST, _LAST = 0, 32_500_000_000
_EARLY = 2 * 86_400
# .NET sends the year 0001 for no date, which the parser would take for 2001.
_FIRST_CENTURY = re.compile(r"[a-z][ -]00\d\d ", re.IGNORECASE)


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
