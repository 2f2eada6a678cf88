"""Remember the URLs that a walk has met, in about ten bytes each."""

from collections.abc import Iterable, Sequence
from struct import Struct
from zlib import crc32

_KEPT_AS_TEXT = 100_000
_BUCKETS = 65_536
_pack = Struct("q").pack


class SeenUrls:
    """A set that has recent URLs as text, which is fastest, and all others as 80-bit fingerprints.

    Among 100 million URLs, the chance that any is taken for another is one in 30 million.
    """

    def __init__(self) -> None:
        self._recent: set[str] = set()
        self._without_fingerprint: list[str] = []
        self._buckets: list[bytes] = []

    def __contains__(self, url: str) -> bool:
        return not self.unseen((url,))

    def unseen(self, urls: Sequence[str]) -> list[str]:
        """Return those of these URLs that have not been added."""
        recent, buckets = self._recent, self._buckets
        if recent.issuperset(urls):
            return []
        others = [url for url in urls if url not in recent]
        if not buckets:
            return others
        # `in` would first try to read the bytes as a number.
        new = [u for u in others if buckets[crc32(u.encode()) % _BUCKETS].find(_pack(hash(u))) < 0]
        # A menu's links will come again.
        recent.update(others)
        recent.difference_update(new)
        self._trim()
        return new

    def add(self, urls: Iterable[str]) -> None:
        for url in urls:
            if url not in self._recent:
                self._recent.add(url)
                self._without_fingerprint.append(url)
        self._trim()

    def _trim(self) -> None:
        # Once most URLs are fingerprints, a set that fits the processor's cache does better.
        if len(self._recent) > (_KEPT_AS_TEXT // 10 if self._buckets else _KEPT_AS_TEXT):
            self._buckets = buckets = self._buckets or [b""] * _BUCKETS
            for url in self._without_fingerprint:
                buckets[crc32(url.encode()) % _BUCKETS] += _pack(hash(url))
            self._recent, self._without_fingerprint = set(), []
