"""Slow down whoever guesses the administrator's password or the router's token."""

from collections import Counter, deque
from collections.abc import Callable
from ipaddress import IPv6Address, ip_address, ip_network
from time import monotonic

from marshal_crawl.model.limits import limits

WINDOW_SECONDS = 60


class FailedSignIns:
    """Counted by address, so that a stranger cannot lock the administrator out."""

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._failures = deque[tuple[float, str]]()
        self._counts = Counter[str]()

    def is_barred(self, address: str) -> bool:
        while self._failures and self._failures[0][0] <= self._clock() - WINDOW_SECONDS:
            _, caller = self._failures.popleft()
            self._counts[caller] -= 1
            if not self._counts[caller]:
                del self._counts[caller]
        return self._counts[_caller(address)] >= limits().failed_sign_ins

    def add(self, address: str) -> None:
        self._failures.append((self._clock(), _caller(address)))
        self._counts[_caller(address)] += 1


def _caller(address: str) -> str:
    """Name a caller by its address. One IPv6 subscriber has a whole /64."""
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address):
        return str(parsed.ipv4_mapped or ip_network((int(parsed), 64), strict=False))
    return address
