"""One process's part in a run: what to fetch next, and when to commit. It never waits."""

from collections import Counter
from collections.abc import Callable
from time import monotonic

from marshal_crawl.harvest.frontier import Frontier
from marshal_crawl.model.body import BODIES_AT_ONCE
from marshal_crawl.model.fetch_result import FetchResult, Problem
from marshal_crawl.model.job import Job
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.page import Asset, Page, QueuedUrl
from marshal_crawl.model.urls import origin_of
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.results import hash_ahead, store_results
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import Visits
from marshal_crawl.store.workers import claims
from marshal_crawl.workers.member import POLL_SECONDS, Member

COMMIT_PAGES = 100
COMMIT_SECONDS = 0.25
# Pages that wait for their assets count too.
_PAGES_IN_FLIGHT = BODIES_AT_ONCE // 4
# What one worker keeps for hosts that must wait, the others cannot fetch.
_MOST_CLAIMED_BY_A_WORKER = 1000


class CrawlLoop:
    def __init__(self, db: Database, job: Job, run: Run) -> None:
        # Set while other processes work on the run too.
        self.member: Member | None = None
        self._db = db
        self._job = job
        self._run = run
        self._visits = Visits(db, run.id)
        self._frontier = Frontier(job, self._visits)
        self._pages: list[Page] = []
        self._assets: list[Asset] = []
        self._commit_by = self._claim_at = 0.0
        self._in_flight = 0
        self._most_in_flight = max(_PAGES_IN_FLIGHT, job.options.max_concurrent_connections)
        self._failures = Counter[str]()

    @property
    def seconds_to_commit(self) -> float | None:
        return self._commit_by - monotonic() if self._pages or self._assets else None

    @property
    def seconds_to_wait(self) -> float | None:
        """What other workers do gives no signal here."""
        seconds = self.seconds_to_commit
        return min(POLL_SECONDS, seconds or POLL_SECONDS) if self.member else seconds

    @property
    def is_commit_due(self) -> bool:
        seconds = self.seconds_to_commit
        if seconds is None:
            return False
        # When nothing else can start, the next links lie in the uncommitted pages.
        is_starved = self._pages and (not self._in_flight or self._frontier.is_idle)
        waiting = len(self._pages) + len(self._assets)
        return bool(is_starved) or seconds <= 0 or waiting >= COMMIT_PAGES

    def take(self) -> list[QueuedUrl]:
        frontier = self._frontier
        queued_urls = frontier.take(self._room())
        self._count(queued_urls)
        while self._room() > 0 and frontier.is_hungry and self._refill():
            more = frontier.take(self._room())
            self._count(more)
            queued_urls += more
        return queued_urls

    def downloaded(self, queued: QueuedUrl, answer: FetchResult) -> str | None:
        """Returns the reason to stop the run, if there is one."""
        self._frontier.downloaded(queued)
        if answer.problem is Problem.LONG_WAIT:
            return answer.error
        host = origin_of(queued.url).server
        if not answer.is_host_failure:
            self._failures.pop(host, None)
        # Pages that failed before a resume do not count again, or they would stop it every time.
        elif not queued.failed_before:
            self._failures[host] += 1
            if self._failures[host] > limits().host_failures:
                last = answer.error or f"status {answer.status}"
                return limit_exceeded(
                    "host_failures", f"{host} failed too often in a row, last with: {last}"
                )
        return None

    def keep(self, result: Page | Asset) -> None:
        if not self._pages and not self._assets:
            self._commit_by = monotonic() + COMMIT_SECONDS
        if isinstance(result, Page):
            self._in_flight -= 1
            self._pages.append(result)
        else:
            self._assets.append(result)

    def commit(self, report: Callable[[], object]) -> tuple[list[Page], list[Asset]]:
        """One transaction stores the results and their done marks, or refuses them all."""
        pages, assets = self._pages, self._assets
        self._pages, self._assets = [], []

        def store() -> None:
            if self.member:
                self.member.confirm(len(pages), report())
            store_results(self._db, self._run, pages, assets)

        if pages or assets:
            hash_ahead(pages, assets)
            self._db.retry_transaction(store)
        for page in pages:
            self._frontier.stored(page.queued)
        return pages, assets

    def _refill(self) -> bool:
        member, frontier = self.member, self._frontier
        assert member is not None
        if monotonic() < self._claim_at or frontier.claimed() > _MOST_CLAIMED_BY_A_WORKER:
            return False
        options = self._job.options
        ranks = claims.open_ranks(self._db, self._run.id, options.max_pages)
        most = member.batch_size(options.connections_per_host)
        queued_urls = claims.claim_visits(
            self._db, self._run.id, member.id, ranks, most, has_none=not frontier.claimed()
        )
        frontier.add(queued_urls)
        if not queued_urls:
            self._claim_at = monotonic() + POLL_SECONDS / 2
        return bool(queued_urls)

    def _room(self) -> int:
        return self._most_in_flight - self._in_flight

    def _count(self, queued_urls: list[QueuedUrl]) -> None:
        self._in_flight += len(queued_urls)
