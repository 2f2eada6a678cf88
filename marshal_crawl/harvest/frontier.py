"""Give the crawl loop a harvest's waiting URLs, and store its pages. The leader labels them."""

from collections.abc import Callable, Sequence
from math import inf
from time import monotonic

from marshal_crawl.crawl.loop import COMMIT_PAGES, CrawlLoop
from marshal_crawl.harvest.breadth_first import BreadthFirstOrder
from marshal_crawl.harvest.prefetch import Prefetcher
from marshal_crawl.harvest.verdict import verdict_on
from marshal_crawl.model.body import BODIES_AT_ONCE
from marshal_crawl.model.job import Job
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.page import Asset, Page, QueuedUrl, Skip
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.results import hash_ahead, store_results
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import Visits
from marshal_crawl.store.workers import claims
from marshal_crawl.workers.member import POLL_SECONDS

# Pages that wait for their assets count too.
_PAGES_IN_FLIGHT = BODIES_AT_ONCE // 4
_CLAIMED_AT_ONCE = 200
# The longest that stored pages wait for their labels, be they ours or another worker's.
_LABEL_SECONDS = 0.2


class Frontier(CrawlLoop[QueuedUrl, Page | Asset]):
    """Any worker's part in a run."""

    # What the other workers must know, which the rows do not say.
    report: Callable[[], object]
    on_stored: Callable[[Page | Asset], None]

    def __init__(self, db: Database, job: Job, run: Run) -> None:
        options = job.options
        at_once = max(_PAGES_IN_FLIGHT, options.max_concurrent_connections)
        super().__init__(options.connections_per_host, at_once, bool(options.domains))
        self._db = db
        self._job = job
        self._run = run

    @property
    def _is_starved(self) -> bool:
        is_waiting = super()._is_starved or self.queues.is_idle
        return is_waiting and any(isinstance(result, Page) for result in self._results)

    def _claim(self) -> Sequence[QueuedUrl]:
        member, options = self.member, self._job.options
        assert member is not None
        ranks = claims.open_ranks(self._db, self._run.id, options.max_pages)
        most = member.batch_size(options.connections_per_host)
        return claims.claim_visits(
            self._db, self._run.id, member.id, ranks, most, has_none=self.is_empty
        )

    async def _store(self, results: list[Page | Asset]) -> None:
        pages = [result for result in results if isinstance(result, Page)]
        assets = [result for result in results if isinstance(result, Asset)]

        def write() -> None:
            if self.member:
                self.member.confirm(len(pages), self.report())
            store_results(self._db, self._run, pages, assets)

        hash_ahead(pages, assets)
        await self._db.write(write)
        for result in results:
            self.on_stored(result)


class LeaderFrontier(Frontier):
    """The part of the process that starts a run: it fetches, and it alone labels."""

    def __init__(self, db: Database, job: Job, run: Run, outcome: Outcome) -> None:
        super().__init__(db, job, run)
        self.prefetches = True
        self._outcome = outcome
        self._visits = Visits(db, run.id)
        self.breadth_first = BreadthFirstOrder(db, job, run, self._visits, outcome)
        self._prefetcher = Prefetcher(job, self._visits, self.breadth_first)
        self._next_rank = 0
        # Fetched ahead and not yet stored. They may be given their rank meanwhile.
        self._provisional: set[str] = set()
        self._unlabelled_ranks: set[int] = set()
        self._labelled_at = 0.0
        self._owes_labels = False
        self._is_labelling = True
        self.breadth_first.begin()

    async def commit(self) -> None:
        """Store the results, and then the links that they add."""
        pages = [result for result in self._results if isinstance(result, Page)]
        await super().commit()
        # At full speed, labelling several batches at once rewrites far fewer blocks of the indexes.
        self._owes_labels = len(pages) >= COMMIT_PAGES and not self._are_labels_due
        if not self._owes_labels:
            self._is_labelling = await self.breadth_first.advance()
            self._labelled_at, self._claim_at = monotonic(), 0
        for page in pages:
            self._provisional.discard(page.queued.url)
            if self.prefetches:
                self._prefetcher.note(page)
        # Links that were held back as variants may have ranks that our claims have passed.
        released, self.breadth_first.released = self.breadth_first.released, []
        if passed := [each for each in released if (each.rank or 0) < self._next_rank]:
            self.queues.add(each for each in passed if each.url not in self._provisional)
            self.queues.sort(lambda each: each.rank or inf)

    def verdict(self, other_shortfall: str | None) -> tuple[State, str | None]:
        """Return how a walk ends that has run out of URLs."""
        start = self.breadth_first.start
        assert start is not None
        state, message = verdict_on(
            self._job, start, self.breadth_first.shortfall or other_shortfall
        )
        has_only_failures = not self._outcome.pages and self._outcome.skipped[Skip.FAILED]
        if state is State.INCOMPLETE and has_only_failures:
            return State.FAILED, f"No page gave a document. {message}"
        return state, message

    @property
    def _seconds_to_commit(self) -> float | None:
        return POLL_SECONDS if self._owes_labels else super()._seconds_to_commit

    @property
    def _is_commit_due(self) -> bool:
        if (self.member or self._owes_labels) and self._are_labels_due:
            return True
        return super()._is_commit_due if self._results else self._is_labelling

    @property
    def _are_labels_due(self) -> bool:
        pause = POLL_SECONDS / 2 if self.queues.is_idle else _LABEL_SECONDS
        return self._is_labelling or monotonic() > self._labelled_at + pause

    def _claim(self) -> Sequence[QueuedUrl]:
        if claimed := super()._claim() if self.member else self._claim_labelled():
            return claimed
        is_held_up = not (self._is_labelling or self._owes_labels) and self.queues.is_idle
        if not is_held_up or not self._prefetcher.has_leads:
            return ()
        ahead = self._prefetcher.find(self._job.options.connections_per_host, self.member)
        self._provisional.update(queued.url for queued in ahead)
        return ahead

    def _claim_labelled(self) -> list[QueuedUrl]:
        claimed: list[QueuedUrl] = []
        while not claimed and self._next_rank < (discovered := self.breadth_first.discovered):
            waiting = self._visits.waiting(self._next_rank, _CLAIMED_AT_ONCE)
            last_rank = waiting[-1].rank if len(waiting) == _CLAIMED_AT_ONCE else None
            self._next_rank = discovered if last_rank is None else last_rank + 1
            claimed = [queued for queued in waiting if queued.url not in self._provisional]
        return claimed

    @property
    def _has_room(self) -> bool:
        max_pages = self._job.options.max_pages
        # Several workers are held to it by what they may claim.
        if max_pages is None or self.member:
            return super()._has_room
        labelled = self.breadth_first.labelled
        self._unlabelled_ranks = {rank for rank in self._unlabelled_ranks if rank >= labelled}
        # As many as should fill the rest, at the share of pages that were wanted so far.
        kept = self._outcome.pages
        needed = (max_pages - kept) * (kept + self.breadth_first.passed_over + 1) // (kept + 1)
        return super()._has_room and needed > len(self._unlabelled_ranks)

    def _start(self, work: QueuedUrl) -> None:
        super()._start(work)
        if self._job.options.max_pages and work.rank is not None:
            self._unlabelled_ranks.add(work.rank)
