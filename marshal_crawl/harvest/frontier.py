"""Handing out the waiting URLs, so that a host which must wait holds up no other."""

from collections import Counter, deque
from collections.abc import Iterable

from marshal_crawl.model.job import Job
from marshal_crawl.model.page import QueuedUrl
from marshal_crawl.model.urls import origin_of
from marshal_crawl.store.pages.visits import Visits

_CLAIMED_AT_ONCE = 200
_MOST_READY = 20_000


class Frontier:
    def __init__(self, job: Job, visits: Visits) -> None:
        self._visits = visits
        self._per_host = job.options.connections_per_host
        self._has_other_hosts = bool(job.options.domains)
        self._next_rank = 0
        self._ready: dict[str, deque[QueuedUrl]] = {}
        self._ready_count = 0
        self._downloading = Counter[str]()
        # From the claim to the commit.
        self._claimed: set[int] = set()

    @property
    def is_idle(self) -> bool:
        """Whether a connection is free, with no URL ready for it."""
        return not self._ready and self._downloading.total() < self._per_host

    @property
    def is_hungry(self) -> bool:
        """Whether a URL from further down the store's queue might start at once."""
        return self._ready_count < _MOST_READY if self._has_other_hosts else self.is_idle

    def claimed(self) -> int:
        return len(self._claimed)

    def claim(self, discovered: int) -> bool:
        """Take more labelled URLs from the store. Returns whether there were any."""
        if self._next_rank >= discovered:
            return False
        queued_urls = self._visits.waiting(self._next_rank, _CLAIMED_AT_ONCE)
        last_rank = queued_urls[-1].rank if len(queued_urls) == _CLAIMED_AT_ONCE else None
        self._next_rank = discovered if last_rank is None else last_rank + 1
        # Some were fetched ahead, and have been given their rank since.
        self.add(queued for queued in queued_urls if queued.key not in self._claimed)
        return bool(queued_urls)

    def add(self, queued_urls: Iterable[QueuedUrl]) -> None:
        for queued in queued_urls:
            self._claimed.add(queued.key)
            self._ready.setdefault(origin_of(queued.url).server, deque()).append(queued)
            self._ready_count += 1

    def take(self, most: int) -> list[QueuedUrl]:
        taken: list[QueuedUrl] = []
        for host, queue in list(self._ready.items()):
            count = min(self._per_host - self._downloading[host], len(queue), most - len(taken))
            taken += [queue.popleft() for _ in range(count)]
            self._downloading[host] += max(count, 0)
            if not queue:
                del self._ready[host]
        self._ready_count -= len(taken)
        return taken

    def downloaded(self, queued: QueuedUrl) -> None:
        self._downloading[origin_of(queued.url).server] -= 1

    def stored(self, queued: QueuedUrl) -> None:
        self._claimed.discard(queued.key)
