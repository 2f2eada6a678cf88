"""The part of the process that starts a run: it fetches, and it alone labels."""

from collections.abc import Callable
from time import monotonic

from marshal_crawl.harvest.breadth_first import BreadthFirstOrder
from marshal_crawl.harvest.loop import COMMIT_PAGES, CrawlLoop
from marshal_crawl.harvest.prefetch import Prefetcher
from marshal_crawl.harvest.verdict import verdict_on
from marshal_crawl.model.job import Job
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.page import Asset, Page, QueuedUrl, Skip
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.workers.member import POLL_SECONDS

# The longest that stored pages wait for their labels, be they ours or another worker's.
_LABEL_SECONDS = 0.2


class LeaderLoop(CrawlLoop):
    def __init__(self, db: Database, job: Job, run: Run, outcome: Outcome) -> None:
        super().__init__(db, job, run)
        self._outcome = outcome
        self.breadth_first = BreadthFirstOrder(db, job, run, self._visits, outcome)
        self._prefetcher = Prefetcher(job, self._visits, self.breadth_first)
        self._unlabelled_ranks: set[int] = set()
        self._labelled_at = 0.0
        self._owes_labels = False
        self.is_labelling = True
        self.breadth_first.begin()

    @property
    def seconds_to_wait(self) -> float | None:
        return POLL_SECONDS if self._owes_labels else super().seconds_to_wait

    @property
    def is_commit_due(self) -> bool:
        if (self.member or self._owes_labels) and self._are_labels_due:
            return True
        return self.is_labelling if self.seconds_to_commit is None else super().is_commit_due

    def commit(self, report: Callable[[], object]) -> tuple[list[Page], list[Asset]]:
        """Stores the results, and then the links that they add."""
        pages, assets = super().commit(report)
        # At full speed, labelling several batches at once rewrites far fewer blocks of the indexes.
        self._owes_labels = len(pages) >= COMMIT_PAGES and not self._are_labels_due
        if not self._owes_labels:
            self.is_labelling = self.breadth_first.advance()
            self._labelled_at, self._claim_at = monotonic(), 0
        for page in pages:
            self._prefetcher.note(page)
        return pages, assets

    def verdict(self, other_shortfall: str | None) -> tuple[State, str | None]:
        """How a walk ends that has run out of URLs."""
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
    def _are_labels_due(self) -> bool:
        pause = POLL_SECONDS / 2 if self._frontier.is_idle else _LABEL_SECONDS
        return self.is_labelling or monotonic() > self._labelled_at + pause

    def _refill(self) -> bool:
        if (
            super()._refill()
            if self.member
            else self._frontier.claim(self.breadth_first.discovered)
        ):
            return True
        is_held_up = not (self.is_labelling or self._owes_labels) and self._frontier.is_idle
        if not is_held_up or not self._prefetcher.has_leads:
            return False
        queued_urls = self._prefetcher.find(self._job.options.connections_per_host, self.member)
        self._frontier.add(queued_urls)
        return bool(queued_urls)

    def _room(self) -> int:
        room = super()._room()
        max_pages = self._job.options.max_pages
        # Several workers are held to it by what they may claim.
        if max_pages is None or self.member:
            return room
        labelled = self.breadth_first.labelled
        self._unlabelled_ranks = {rank for rank in self._unlabelled_ranks if rank >= labelled}
        # As many as should fill the rest, at the share of pages that were wanted so far.
        kept = self._outcome.pages
        needed = (max_pages - kept) * (kept + self.breadth_first.passed_over + 1) // (kept + 1)
        return min(room, needed - len(self._unlabelled_ranks))

    def _count(self, queued_urls: list[QueuedUrl]) -> None:
        super()._count(queued_urls)
        if self._job.options.max_pages:
            self._unlabelled_ranks.update(t.rank for t in queued_urls if t.rank is not None)
