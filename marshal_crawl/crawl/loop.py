"""Run the loop of a harvest or a theme: claim work, start it host by host, and commit in batches.

The work is a harvest's URLs or a theme's clues. It stays waiting in the store until one transaction
stores its results with its done mark, so whatever a kill cuts off is done again.
"""

import asyncio
from abc import ABC, abstractmethod
from collections import Counter, OrderedDict, deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from time import monotonic
from typing import Generic, Protocol, TypeVar

from marshal_crawl.model.body import BODIES_AT_ONCE
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.urls import origin_of
from marshal_crawl.store.db.database import Busy
from marshal_crawl.workers.member import POLL_SECONDS, Member

COMMIT_PAGES = 100
# The rest of the bodies that a run may hold are in flight.
_LARGEST_BATCH = BODIES_AT_ONCE * 3 // 4
COMMIT_SECONDS = 0.25
_MOST_READY = 20_000
# What one worker keeps for hosts that must wait, the others cannot fetch.
_MOST_READY_IN_A_WORKER = 1000
# A harvest's rows come in order, so none is final behind a page that is put off.
_LONGEST_PUT_OFF = 60


class Work(Protocol):
    @property
    def url(self) -> str: ...


W = TypeVar("W", bound=Work)
R = TypeVar("R")


class AskLater(Exception):
    """Ends a visit whose work the loop will start again."""


class HostQueues(Generic[W]):
    """Keep a queue for each host, and serve the least busy first, so that none holds up another."""

    def __init__(self, per_host: int) -> None:
        self.ready = 0
        self._queues: dict[str, deque[W]] = {}
        self._active = Counter[str]()
        # The hosts that have work and room for it, by how much they have under way.
        self._open = [OrderedDict[str, None]() for _ in range(per_host)]

    @property
    def is_idle(self) -> bool:
        """Tell whether a connection is free, with nothing ready for it."""
        return not self.ready and self._active.total() < len(self._open)

    def add(self, works: Iterable[W]) -> None:
        for work in works:
            host = origin_of(work.url).server
            if host not in self._queues:
                self._queues[host] = deque()
                self._count(host, 0)
            self._queues[host].append(work)
            self.ready += 1

    def sort(self, key: Callable[[W], float]) -> None:
        self._queues = {host: deque(sorted(q, key=key)) for host, q in self._queues.items()}

    def take(self) -> W | None:
        """Return work that may start now. Its host counts it until `leave`."""
        hosts = next(filter(None, self._open), None) if self.ready else None
        if hosts is None:
            return None
        host, _ = hosts.popitem(last=False)
        work = self._queues[host].popleft()
        if not self._queues[host]:
            del self._queues[host]
        self.ready -= 1
        self._count(host, 1)
        return work

    def leave(self, work: W) -> None:
        self._count(origin_of(work.url).server, -1)

    def samples(self, host: str) -> list[str]:
        """Return URLs from far down a host's queue."""
        queue = self._queues.get(host)
        return [queue[-1].url, queue[len(queue) // 2].url] if queue else []

    def _count(self, host: str, change: int) -> None:
        before = self._active.pop(host, 0)
        if before < len(self._open):
            self._open[before].pop(host, None)
        if active := before + change:
            self._active[host] = active
        if host in self._queues and active < len(self._open):
            self._open[active][host] = None


class CrawlLoop(ABC, Generic[W, R]):
    """One process's part in a crawl. A subclass says where work comes from and results go."""

    # Set by the owner. It gives its results to `keep`, and tells `queues` when it leaves the host.
    visit: Callable[[W], Awaitable[None]]

    def __init__(self, per_host: int, at_once: int, has_many_hosts: bool) -> None:
        # Set while other processes take part too.
        self.member: Member | None = None
        self.queues = HostQueues[W](per_host)
        self._per_host = per_host
        self._at_once = at_once
        # A fast worker claims while it has this much left, since the store may be busy just then.
        self._reserve = 0
        self._has_many_hosts = has_many_hosts
        self._tasks: set[asyncio.Task[None]] = set()
        self._error: BaseException | None = None
        self._results: list[R] = []
        self._committed = 0
        # After a batch that was not stored, a later one could end a list without all its pages.
        self._has_gap = False
        self._put_off: list[W] = []
        self._asked_again: set[str] = set()
        self._commit_by = self._claim_at = self._ask_again_by = 0.0
        self._changed = asyncio.Event()

    @abstractmethod
    def _claim(self) -> Sequence[W]:
        """Take more waiting work from the store."""

    @abstractmethod
    async def _store(self, results: list[R]) -> None:
        """Store a batch with its done marks, in one transaction."""

    @property
    def is_empty(self) -> bool:
        """Tell whether all that was claimed has been done and committed."""
        is_busy = self._tasks or self._results or self._put_off or self.queues.ready
        # The next step raises the error of the last visit.
        return not (is_busy or self._error)

    async def step(self) -> bool:
        """Start what may start, and then commit or wait. Return whether it has committed."""
        self._changed.clear()
        if self._error:
            raise self._error
        self._fill()
        if self._is_commit_due:
            # Lets the new requests go out, so that the server works while we write.
            await asyncio.sleep(0)
            await self.commit()
            return True
        is_drained = not self._tasks and self._seconds_to_commit is None
        if self._put_off and (is_drained or monotonic() > self._ask_again_by):
            self.queues.add(self._put_off)
            self._put_off = []
        elif is_drained and (work := self.queues.take()):
            # Without room, but all else may be waiting for this.
            self._start(work)
        else:
            await self._wait()
        return False

    def keep(self, result: R) -> None:
        if not self._results:
            self._commit_by = monotonic() + COMMIT_SECONDS
        self._results.append(result)
        self.wake()

    def put_off_if_busy(self, work: W, answer: FetchResult) -> None:
        """Raise `AskLater` if the host is too busy for this work, but only the first time."""
        is_busy = answer.status in (429, 503) and answer.problem is None
        if is_busy and work.url not in self._asked_again:
            if not self._put_off:
                self._ask_again_by = monotonic() + _LONGEST_PUT_OFF
            self._asked_again.add(work.url)
            self._put_off.append(work)
            raise AskLater

    def wake(self) -> None:
        self._changed.set()

    async def commit(self) -> None:
        results, self._results = self._results, []
        if results:
            self._has_gap = True
            await self._store(results)
            self._has_gap = False
            self._committed += len(results)

    async def close(self) -> None:
        """Cancel the visits under way, and keep what has been read."""
        for task in self._tasks:
            task.cancel()
        try:
            if self._results and not self._has_gap:
                await self.commit()
        finally:
            await asyncio.gather(*self._tasks, return_exceptions=True)

    @property
    def _has_room(self) -> bool:
        return len(self._tasks) < self._at_once

    @property
    def _is_starved(self) -> bool:
        """Tell whether the next work can only come of the results that wait."""
        return not self._tasks

    @property
    def _seconds_to_commit(self) -> float | None:
        return self._commit_by - monotonic() if self._results else None

    @property
    def _is_commit_due(self) -> bool:
        if not self._results:
            return False
        # A commit rewrites more blocks as the tables grow, so it takes a hundredth of the crawl.
        full = min(max(self._committed // 100, COMMIT_PAGES), _LARGEST_BATCH)
        is_full = len(self._results) >= full
        return is_full or self._is_starved or monotonic() >= self._commit_by

    def _fill(self) -> None:
        queues = self.queues
        # Another host's work may lie far down the store's queue.
        most = (_MOST_READY_IN_A_WORKER if self.member else _MOST_READY) * self._has_many_hosts
        while self._has_room:
            needs_more = queues.ready < max(most, self._reserve) or queues.is_idle
            if needs_more and (claimed := self._claim_if_due()):
                queues.add(claimed)
            elif work := queues.take():
                self._start(work)
            else:
                return

    def _claim_if_due(self) -> Sequence[W]:
        if monotonic() < self._claim_at:
            return ()
        try:
            claimed = self._claim()
        except Busy:
            # Another writer is in the way. The next result or poll brings the loop back here.
            claimed = ()
        if self.member and claimed:
            self._reserve = (len(claimed) - self._per_host) // 2
        elif self.member:
            self._claim_at = monotonic() + POLL_SECONDS / 2
        return claimed

    def _start(self, work: W) -> None:
        async def run() -> None:
            try:
                await self.visit(work)
            except AskLater:
                pass
            except Exception as error:
                self._error = self._error or error
            finally:
                self._tasks.discard(task)
                self.wake()

        self._tasks.add(task := asyncio.create_task(run()))

    async def _wait(self) -> None:
        seconds = self._seconds_to_commit
        # What other workers do gives no signal here.
        if self.member:
            seconds = min(POLL_SECONDS, seconds or POLL_SECONDS)
        elif self.is_empty and seconds is None:
            seconds = 0
        loop = asyncio.get_running_loop()
        timer = None if seconds is None else loop.call_later(seconds, self.wake)
        await self._changed.wait()
        if timer:
            timer.cancel()
