"""Keep a run open, so that queries for single pages add to it instead of starting their own.

It needs no Crawler: such a query costs a few statements, and the fetches that are really new.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from math import inf
from typing import TypeVar

from marshal_crawl.changes.detect import track_changes
from marshal_crawl.crawl.loop import COMMIT_PAGES
from marshal_crawl.download.session import Session
from marshal_crawl.download.visit import visit_from, visiting
from marshal_crawl.extract.elements import find_elements
from marshal_crawl.extract.html import Html
from marshal_crawl.harvest.assets import Assets
from marshal_crawl.harvest.fetcher import Revalidator, RunFetcher
from marshal_crawl.harvest.judge import may_publish_alone
from marshal_crawl.harvest.page_item import ParsedPage, add_elements, finish_links, read_page
from marshal_crawl.harvest.verdict import verdict_on
from marshal_crawl.model.job import Job
from marshal_crawl.model.limits import MB
from marshal_crawl.model.outcome import Outcome
from marshal_crawl.model.page import Asset, Page, QueuedUrl
from marshal_crawl.model.tables import ELEMENT_TABLES, Table
from marshal_crawl.store.db.database import Busy, Database, writing_to
from marshal_crawl.store.pages import latest, runs
from marshal_crawl.store.pages.results import store_results
from marshal_crawl.store.pages.single_pages import store_elements, stored_answer
from marshal_crawl.store.pages.visits import Label, Visit, Visits

T = TypeVar("T")
_LARGEST_READ_AHEAD = 1 * MB


class OpenRun:
    def __init__(self, db: Database, run: runs.Run, session: Session, job: Job | None) -> None:
        """Keep the run open. `job` is the harvest that fills the run, if there is one."""
        self.run = run
        self.job = job
        self.closes_at = inf
        # The pages that `fetch` was asked for, each with an event for the end of that.
        self.fetches: dict[str, asyncio.Event] = {}
        self.failed: set[str] = set()
        self._db = db
        self._session = session
        self._visits = Visits(db, run.id)
        self._ranks = 0
        self._unstored: list[Asset] = []
        self._shortfalls: dict[str, str] = {}
        self._users = 0
        self._renew_assets()

    async def fetch(self, job: Job) -> None:
        """Add the job's page, which the run does not have. Not for a run that a harvest fills."""
        url = job.first_url
        ended = self.fetches[url] = asyncio.Event()
        try:
            # Not the fetcher, which would take a redirect's target from earlier in the run.
            answer = await Revalidator(self._db, self.run, self._session).page(url)
            page = finish_links(
                read_page(QueuedUrl(url, self._ranks, 1), answer).page, self._session
            )
            await self._store(job, page)
        except BaseException:
            del self.fetches[url]
            raise
        finally:
            ended.set()

    async def describe(self, job: Job, rendered: Html | None = None) -> Outcome:
        """Store what the job's tables still lack for its page, which the run must have."""
        visit = self._visits.by_url(job.first_url)
        outcome = Outcome(run_id=self.run.id)
        shortfall = f"{visit.url}: {visit.error}" if visit.incomplete else None
        if visit.skip:
            outcome.skipped[visit.skip] = 1
        elif tables := self.missing_tables(job):
            shortfall = await self._add_tables(job, visit, tables, rendered) or shortfall
        elif self.job is None:
            await self._write(lambda: self._publish(job, visit))
        outcome.state, outcome.message = verdict_on(job, visit, shortfall)
        return outcome

    def has_html(self, job: Job) -> bool:
        return _parsed(self._db, self._visits.by_url(job.first_url)).html is not None

    def missing_tables(self, job: Job) -> list[Table]:
        return [table for table in job.element_tables if not self._has(job, table)]

    async def _store(self, job: Job, page: Page) -> None:
        url = page.queued.url
        total = self.run.outcome

        def write() -> Outcome:
            outcome = replace(total, skipped=total.skipped.copy())
            self._visits.add_labels([Label(url, self._ranks, 1, None, None)], [])
            store_results(self._db, self.run, [page], [], publishes=True)
            if page.skip:
                outcome.skipped[page.skip.value] += 1
            else:
                outcome.pages += 1
                outcome.errors += page.error is not None
                if may_publish_alone(self._db, self.run, visit := self._visits.by_url(url)):
                    track_changes(self._db, job, self.run, [visit])
            runs.save_progress(self._db, outcome, self._ranks + 1, self._ranks + 1)
            return outcome

        counted = await self._write(write)
        total.pages, total.errors, total.skipped = counted.pages, counted.errors, counted.skipped
        self._ranks += 1
        if not page.answer.is_good:
            self.failed.add(url)

    async def _write(self, work: Callable[[], T]) -> T:
        with writing_to(runs.scope_of(self.run.site)):
            return await self._db.write(work)

    def _publish(self, job: Job, visit: Visit) -> None:
        if may_publish_alone(self._db, self.run, visit):
            latest.publish(self._db, job, [visit])

    def _has(self, job: Job, table: Table) -> bool:
        if self.job is None:
            return False
        if table in job.asset_tables:
            return table in self.job.asset_tables
        return table in self.job.element_tables

    async def _add_tables(
        self, job: Job, visit: Visit, tables: list[Table], rendered: Html | None
    ) -> str | None:
        parsed = _parsed(self._db, visit)
        item = ParsedPage(Page(parsed.page.queued, parsed.page.answer), rendered or parsed.html)
        if parsed.matches and not rendered:
            item.matches = parsed.matches.copy()
        for table in tables:
            add_elements(item, table, tables, with_assets=table in job.asset_tables)
        item.html = None
        if item.asset_urls:
            with self._using_assets(), visiting(visit_from(item.page.answer)):
                await self._assets.fetch(item.asset_urls)

        def write() -> None:
            self._store_assets()
            store_elements(self._db, visit.id, item.page.elements)
            self._publish(job, visit)

        await self._write(write)
        self._forget_assets()
        if item.page.incomplete:
            return f"{visit.url}: {item.page.error}"
        return next(filter(None, map(self._shortfalls.get, item.asset_urls)), None)

    @contextmanager
    def _using_assets(self) -> Iterator[None]:
        """Downloads go on for as long as any query may be waiting for them."""
        self._users += 1
        try:
            yield
        except BaseException:
            self._is_abandoned = True
            raise
        finally:
            self._users -= 1
            try:
                self._store_assets_if_free()
            finally:
                if self._is_abandoned and not self._users:
                    self._assets.cancel()
                    self._renew_assets()

    def _renew_assets(self) -> None:
        self._is_abandoned = False
        self._fetcher = RunFetcher(self._db, self.run, self._session)
        self._assets = Assets(self._db, self.run, self._fetcher, self._keep)

    def _keep(self, asset: Asset) -> None:
        if self._assets.shortfall:
            self._shortfalls[asset.url], self._assets.shortfall = self._assets.shortfall, None
        self._unstored.append(asset)
        if len(self._unstored) >= COMMIT_PAGES:
            self._store_assets_if_free()

    def _store_assets_if_free(self) -> None:
        """Store what has arrived. While another writer is in the way, it stays for later."""
        with suppress(Busy), writing_to(runs.scope_of(self.run.site)):
            if self._unstored:
                self._db.retry_transaction(self._store_assets, wait=False)
            self._forget_assets()

    def _store_assets(self) -> None:
        if self._unstored:
            store_results(self._db, self.run, [], self._unstored, publishes=True)

    def _forget_assets(self) -> None:
        for asset in self._unstored:
            self._fetcher.stored(asset.answer)
            self._assets.stored(asset)
        self._unstored = []


# A client usually asks for one page's tables in a row.
@lru_cache(maxsize=4)
def _parsed(db: Database, visit: Visit) -> ParsedPage:
    queued = QueuedUrl(visit.url, None, visit.depth)
    item = read_page(queued, stored_answer(db, visit), with_links=False)
    if item.html and len(item.html.utf8) < _LARGEST_READ_AHEAD:
        item.matches = find_elements(item.html, ELEMENT_TABLES)
    return item
