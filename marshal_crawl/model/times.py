"""Times are stored as milliseconds since 1970, and shown in local time with its offset."""

import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache

DAY_MS = 86_400_000
# Every platform can turn these into local time.
_FIRST, _LAST = 0, 32_500_000_000
_EARLY = 2 * 86_400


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
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    seconds = int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    return seconds * 1000 if _FIRST <= seconds <= _LAST else None
