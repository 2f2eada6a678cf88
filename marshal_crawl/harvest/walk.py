"""One run's bookkeeping: what to fetch next, and when to commit. It never waits."""

from collections import Counter
from time import monotonic

from marshal_crawl.harvest.frontier import Frontier
from marshal_crawl.harvest.labeller import Labeller
from marshal_crawl.harvest.scout import Scout
from marshal_crawl.harvest.verdict import verdict_on
from marshal_crawl.model.answer import Answer, Problem
from marshal_crawl.model.body import BODIES_AT_ONCE
from marshal_crawl.model.job import Job
from marshal_crawl.model.limits import limits, past
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.page import Asset, Page, Ticket
from marshal_crawl.model.urls import origin_of
from marshal_crawl.store.database import Database
from marshal_crawl.store.results import store_results
from marshal_crawl.store.runs import Run
from marshal_crawl.store.visits import Visits

COMMIT_PAGES = 100
COMMIT_SECONDS = 0.25
# Pages that wait for their assets count too.
_PAGES_IN_FLIGHT = BODIES_AT_ONCE // 4


class Walk:
    def __init__(self, db: Database, job: Job, run: Run, outcome: Outcome) -> None:
        self._db = db
        self._job = job
        self._run = run
        self._outcome = outcome
        visits = Visits(db, run.id)
        self.labeller = Labeller(db, job, run, visits, outcome)
        self._frontier = Frontier(job, visits)
        self._scout = Scout(job, visits, self.labeller)
        self._pages: list[Page] = []
        self._assets: list[Asset] = []
        self._commit_by = 0.0
        self._in_flight = 0
        self._most_in_flight = max(_PAGES_IN_FLIGHT, job.options.max_concurrent_connections)
        self._unlabelled_ranks: set[int] = set()
        self._failures = Counter[str]()
        self.is_labelling = True
        self.labeller.begin()

    @property
    def seconds_to_commit(self) -> float | None:
        return self._commit_by - monotonic() if self._pages or self._assets else None

    @property
    def is_commit_due(self) -> bool:
        seconds = self.seconds_to_commit
        if seconds is None:
            return self.is_labelling
        # When nothing else can start, the next links lie in the uncommitted pages.
        is_starved = self._pages and (not self._in_flight or self._frontier.is_idle)
        waiting = len(self._pages) + len(self._assets)
        return bool(is_starved) or seconds <= 0 or waiting >= COMMIT_PAGES

    def take(self) -> list[Ticket]:
        frontier = self._frontier
        tickets = frontier.take(self._room())
        self._count(tickets)
        while self._room() > 0 and frontier.is_hungry and self._refill():
            more = frontier.take(self._room())
            self._count(more)
            tickets += more
        return tickets

    def downloaded(self, ticket: Ticket, answer: Answer) -> str | None:
        """Returns the reason to stop the run, if there is one."""
        self._frontier.downloaded(ticket)
        if answer.problem is Problem.LONG_WAIT:
            return answer.error
        host = origin_of(ticket.url).server
        if not answer.is_host_failure:
            self._failures.pop(host, None)
        # Pages that failed before a resume do not count again, or they would stop it every time.
        elif not ticket.failed_before:
            self._failures[host] += 1
            if self._failures[host] > limits().host_failures:
                last = answer.error or f"status {answer.status}"
                return past("host_failures", f"{host} failed too often in a row, last with: {last}")
        return None

    def keep(self, result: Page | Asset) -> None:
        if not self._pages and not self._assets:
            self._commit_by = monotonic() + COMMIT_SECONDS
        if isinstance(result, Page):
            self._in_flight -= 1
            self._pages.append(result)
        else:
            self._assets.append(result)

    def commit(self) -> tuple[list[Page], list[Asset]]:
        """One transaction stores the results, their done marks and the links that they add."""
        pages, assets = self._pages, self._assets
        self._pages, self._assets = [], []
        with self._db.transaction():
            store_results(self._db, self._run, pages, assets)
            self.is_labelling = self.labeller.advance()
        for page in pages:
            self._frontier.stored(page.ticket)
            self._scout.note(page)
        return pages, assets

    def verdict(self, other_shortfall: str | None) -> tuple[State, str | None]:
        """How a walk ends that has run out of URLs."""
        start = self.labeller.start
        assert start is not None
        return verdict_on(self._job, start, self.labeller.shortfall or other_shortfall)

    def _refill(self) -> bool:
        if self._frontier.claim(self.labeller.discovered):
            return True
        if self.is_labelling or not self._frontier.is_idle or not self._scout.has_leads:
            return False
        with self._db.transaction():
            tickets = self._scout.find(self._job.options.connections_per_host)
        self._frontier.add(tickets)
        return bool(tickets)

    def _room(self) -> int:
        room = self._most_in_flight - self._in_flight
        max_pages = self._job.options.max_pages
        if max_pages is None:
            return room
        labelled = self.labeller.labelled
        self._unlabelled_ranks = {rank for rank in self._unlabelled_ranks if rank >= labelled}
        # As many as should fill the rest, at the share of pages that were wanted so far.
        kept = self._outcome.pages
        needed = (max_pages - kept) * (kept + self.labeller.passed_over + 1) // (kept + 1)
        return min(room, needed - len(self._unlabelled_ranks))

    def _count(self, tickets: list[Ticket]) -> None:
        self._in_flight += len(tickets)
        if self._job.options.max_pages:
            self._unlabelled_ranks.update(t.rank for t in tickets if t.rank is not None)
