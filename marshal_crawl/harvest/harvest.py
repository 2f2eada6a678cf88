"""Run a harvest from start to end, as a new run or by resuming one."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from marshal_crawl.crawl.loop import AskLater
from marshal_crawl.crawl.pace import Pace
from marshal_crawl.download.addresses import Reach
from marshal_crawl.download.network import Network
from marshal_crawl.download.sender import failed_last_time
from marshal_crawl.download.session import Session
from marshal_crawl.errors import MarshalError, StoreError, needing_extra, unexpected
from marshal_crawl.extract.ignored import Ignored
from marshal_crawl.harvest.assets import Assets
from marshal_crawl.harvest.fetcher import RunFetcher
from marshal_crawl.harvest.frontier import Frontier, LeaderFrontier
from marshal_crawl.harvest.gone import GoneVerifier
from marshal_crawl.harvest.judge import refetch_lapsed
from marshal_crawl.harvest.novelty import signs_to_keep
from marshal_crawl.harvest.page_item import finish_links, read_page
from marshal_crawl.harvest.publish import RunFinisher
from marshal_crawl.harvest.sitemaps import read_sitemaps
from marshal_crawl.harvest.verdict import advice_on_401
from marshal_crawl.model.fetch_result import FetchResult, Problem
from marshal_crawl.model.job import Job
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.page import Asset, Page, QueuedUrl
from marshal_crawl.model.tables import PAGE, Row
from marshal_crawl.model.times import DAY_MS, local_iso, now_ms
from marshal_crawl.store.db.database import Database, Lock, writing_to
from marshal_crawl.store.pages import runs
from marshal_crawl.store.pages.documents import run_selection
from marshal_crawl.store.pages.errors import save_broken_count
from marshal_crawl.store.pages.results import has_failed
from marshal_crawl.store.pages.rows import START, read_pages, with_added_columns
from marshal_crawl.store.pages.selection import Selection
from marshal_crawl.store.pages.single_pages import stored_headers
from marshal_crawl.store.pages.visits import Visits
from marshal_crawl.store.refusals import StoredRefusals
from marshal_crawl.store.workers.workers import reports_to

if TYPE_CHECKING:
    from marshal_crawl.harvest.browser import PageRenderer
    from marshal_crawl.harvest.documents import DocumentMaker
    from marshal_crawl.harvest.rendered_cache import RenderedPages

logger = logging.getLogger(__name__)
# Takes the rows of the job's table, in order. While it waits, no new page is started.
Sink = Callable[[Iterable[Row]], Awaitable[None]]
# Gets the answer from `Harvest.download`, and makes a page of it.
Visitor = Callable[[QueuedUrl], Awaitable[Page]]


async def wait_for_turn(db: Database, job: Job) -> Lock:
    lock = runs.harvest_lock(db, job.identity)
    if not lock.try_acquire():
        logger.info("The same harvest is running in another command; waiting for it to end.")
        await lock.acquire()
    return lock


def resume_or_create(db: Database, job: Job, is_query: bool) -> runs.Run:
    earlier = None if is_query else runs.unfinished_run(db, job.identity)
    if earlier is None:
        return runs.create_run(db, job, is_query)
    is_old = now_ms() - earlier.updated_at > DAY_MS and not job.options.resume
    if is_old and not job.options.fresh:
        logger.warning(
            "Run %d was interrupted more than a day ago (%s), so this harvest starts anew. "
            "resume=true would have carried it on.",
            earlier.id,
            local_iso(earlier.updated_at),
        )
    if is_old or job.options.fresh:
        runs.set_state(db, earlier.id, State.ABANDONED)
        return runs.create_run(db, job, is_query)
    logger.info("Resuming run %d, which has %d pages.", earlier.id, earlier.outcome.pages)
    refetch_lapsed(db, earlier)
    Visits(db, earlier.id).forget_labels()
    runs.set_state(db, earlier.id, State.RUNNING)
    return earlier


class Harvest:
    """Call `run` once, put the output in place, then `close`: a kill before that resumes."""

    walk: LeaderFrontier
    frontier: Frontier
    fetcher: RunFetcher
    assets: Assets
    rendering: "PageRenderer | None" = None
    # Set by an owner that will ask for more tables of these pages.
    rendered: "RenderedPages | None" = None

    def __init__(
        self,
        job: Job,
        db: Database,
        network: Network,
        *,
        is_query: bool = False,
        remote_reach: Reach | None = None,
    ) -> None:
        self.job = job
        self.db = db
        self.outcome = Outcome()
        self.session = Session(network, job.site, job.options, remote_reach, StoredRefusals(db))
        self.documents = _document_maker(job, self.outcome)
        self.workers = job.options.workers
        self.prefetches = True
        self.pace = Pace()
        self._is_query = is_query
        self._lock: Lock | None = None
        self._wake: Callable[[], None] = lambda: None
        self._sent = START
        # Whether its sink takes a `LargeCell`.
        self.gives_large_cells = False
        self._greeting = asyncio.Lock()
        self._has_greeted = False

    @property
    def is_running(self) -> bool:
        return self.outcome.state is State.RUNNING

    @property
    def progress(self) -> tuple[int, int]:
        """Return the pages that are final, and those known in all."""
        if self.outcome.run_id is None:
            return 0, 1
        breadth_first = self.walk.breadth_first
        ahead = breadth_first.discovered - breadth_first.labelled - breadth_first.left_out_ahead
        known = self.outcome.pages + ahead
        return self.outcome.pages, min(known, self.job.options.max_pages or known)

    async def run(self, visit: Visitor, sink: Sink | None) -> None:
        """Fetch and store the site's pages, each in a task of its own that calls `visit`."""
        with writing_to(runs.scope_of(self.job.site.name)):
            await self._run(visit, sink)

    async def _run(self, visit: Visitor, sink: Sink | None) -> None:
        try:
            Ignored.of(self.job.description).check()
            if self.job.needs_browser:
                with needing_extra("browser"):
                    from marshal_crawl.harvest.browser import PageRenderer
                self.rendering = PageRenderer(self.job, self.session)
                await self.rendering.check_hide()
            await self._open()
            self.frontier.visit = partial(self._visit, visit)
            try:
                await self._walk(sink)
            finally:
                self.assets.cancel()
                await self.frontier.close()
            await self._send(sink)
            if self._is_query:
                await self._finisher.close_if_stopped(self.outcome)
        except MarshalError as error:
            self.outcome.fail(error)
        finally:
            if self.rendering:
                await self.rendering.close()

    def selection(self) -> Selection:
        assert self.outcome.run_id is not None
        db, job, run_id = self.db, self.job, self.outcome.run_id
        if job.pipelines and job.table is PAGE:
            return with_added_columns(db, Selection(PAGE, job.columns, run_id))
        return run_selection(db, job, run_id)

    async def download(self, queued: QueuedUrl) -> FetchResult:
        """Return a page's answer. This raises `AskLater` to end a visit that will be made again."""
        health, url = self.fetcher.health, queued.url
        try:
            if not self._has_greeted:
                await self._greet(queued)
            answer = await self.fetcher.page(url)
        finally:
            self.frontier.queues.leave(queued)
            self.frontier.wake()
        if answer.is_good:
            return answer
        # Another host's trouble only gives its own pages an error.
        if (trouble := health.given_up(answer.url)) and self.job.site.is_home(answer.url):
            if answer.problem is Problem.LONG_WAIT and answer.status:
                # So that the next run knows which URL it was.
                self.frontier.keep(read_page(queued, answer, with_links=False).page)
            has_rows = queued.depth > 1
            advice = " The same command carries on from here." if has_rows else ""
            self.stop(State.STOPPED if has_rows else State.FAILED, f"{trouble.error}.{advice}")
        elif self.job.options.retries and queued.depth > 1:
            self.frontier.put_off_if_busy(queued, answer)
        return answer

    def stop(self, state: State, message: str | None = None) -> None:
        if self.is_running:
            self.outcome.state, self.outcome.message = state, message
            self._wake()

    def fail(self, error: BaseException) -> None:
        """End the run on an error in any of its tasks. The page stays in the frontier."""
        if self.is_running:
            known = error if isinstance(error, MarshalError) else None
            self.outcome.fail(known or unexpected(error))
            self._wake()

    async def close(self) -> None:
        self.stop(State.INTERRUPTED)
        db, outcome = self.db, self.outcome

        def record_end() -> None:
            assert outcome.run_id is not None
            save_broken_count(db, outcome.run_id)
            runs.set_state(db, outcome.run_id, outcome.state, outcome.message)

        try:
            # A store that has failed leaves the run as a kill would.
            with suppress(StoreError), writing_to(runs.scope_of(self.job.site.name)):
                if outcome.run_id is not None:
                    await db.write(record_end)
        finally:
            if self._lock:
                self._lock.release()

    async def _greet(self, first: QueuedUrl) -> None:
        """Get the start page's cookies, if another process has fetched that page for this run."""
        async with self._greeting:
            if not self._has_greeted and first.url != (start := self.job.first_url):
                visit = Visits(self.db, self._run_id).by_url(start)
                names = {name.lower() for name, _ in stored_headers(self.db, visit)}
                if visit.final_url != start or "set-cookie" in names:
                    await self.session.get(start, stay_on_site=True)
            self._has_greeted = True

    async def _open(self) -> None:
        if not self._is_query:
            self._lock = await wait_for_turn(self.db, self.job)

        def begin() -> runs.Run:
            run = resume_or_create(self.db, self.job, self._is_query)
            self.walk = LeaderFrontier(self.db, self.job, run, self.outcome)
            verifier = GoneVerifier(self.db, run, self.session)
            self._finisher = RunFinisher(self.db, self.job, run, verifier)
            return run

        run = await self.db.write(begin)
        self.outcome.run_id = run.id
        self.walk.prefetches = self.prefetches
        self._equip(run, self.walk)

    def _equip(self, run: runs.Run, frontier: Frontier) -> None:
        self.frontier, self._wake, self._run_id = frontier, frontier.wake, run.id
        frontier.report, frontier.on_stored = self._report, self._forget
        self.fetcher = RunFetcher(self.db, run, self.session, self.pace)
        self.fetcher.health.samples = frontier.queues.samples
        # A follower, or a resumed run, may meet a broken section before any good page.
        self.fetcher.health.presume_served(self.job.first_url)
        failed_last_time.set(partial(has_failed, self.db, run))
        self.assets = Assets(self.db, run, self.fetcher, self._keep)

    async def _visit(self, visit: Visitor, queued: QueuedUrl) -> None:
        try:
            page = await visit(queued)
        except AskLater:
            raise
        except Exception as error:
            if not isinstance(error, MarshalError):
                logger.exception("Reading %s failed.", queued.url)
            self.fail(error)
        else:
            finish_links(page, self.session)
            if not page.keeps_body and self.job.options.curbs_variants:
                page.signs = signs_to_keep(page)
            self._keep(page)

    def _keep(self, result: Page | Asset) -> None:
        if self.is_running:
            self.frontier.keep(result)

    def _forget(self, stored: Page | Asset) -> None:
        self.fetcher.stored(stored.answer)
        if isinstance(stored, Asset):
            self.assets.stored(stored)

    async def _walk(self, sink: Sink | None) -> None:
        walk = self.walk
        async with self._with_workers():
            listing = await read_sitemaps(self.job, self.session)
            walk.breadth_first.add_sitemaps(listing)
            while self.is_running and not walk.breadth_first.is_finished:
                if await walk.step():
                    await self._send(sink)
        if self.is_running:
            state, message = walk.verdict(self.assets.shortfall)
            if (
                state is State.FAILED
                and (start := walk.breadth_first.start)
                and start.status == 401
            ):
                message = f"{message} {advice_on_401(stored_headers(self.db, start))}"
            self.stop(*await self._finisher.close(state, message, self.outcome))

    @asynccontextmanager
    async def _with_workers(self) -> AsyncIterator[None]:
        job, options = self.job, self.job.options
        if self.workers == 1 or options.max_concurrent_connections == 1 or not job.follows_links:
            yield
            return
        from marshal_crawl.workers.assignment import HARVEST, Assignment, can_travel
        from marshal_crawl.workers.leader import lead_workers

        run_id = self.outcome.run_id
        details = {"run": run_id, "table": job.table.name, "url": job.url, "options": options.typed}
        work, title = f"harvest {job.identity}", f"run {run_id}"
        assignment = Assignment(HARVEST, work, title, self.workers, details, can_travel(options))
        async with lead_workers(self.db, self.session.network, assignment) as self.walk.member:
            yield
            for report in reports_to(self.db, self.walk.member.id):
                self.assets.shortfall = self.assets.shortfall or report["shortfall"]
                self.outcome.advice = report["advice"] | self.outcome.advice

    def _report(self) -> dict[str, object]:
        """Return what the other workers must know, which the rows do not say."""
        return {
            "shortfall": self.assets.shortfall,
            "advice": self.outcome.advice,
        }

    async def _send(self, sink: Sink | None) -> None:
        if sink is None:
            return
        last = self.walk.breadth_first.labelled - 1
        is_early = self.job.has_open_columns and self.is_running
        if last > self._sent and not is_early:
            selection = replace(self.selection(), large_cells=self.gives_large_cells)
            pages = read_pages(self.db, selection, self._sent)
            self._sent = last
            await sink(row for _, rows in pages for row in rows)


def _document_maker(job: Job, outcome: Outcome) -> "DocumentMaker | None":
    if job.recipe is None:
        return None
    from marshal_crawl.harvest.documents import DocumentMaker

    return DocumentMaker(job, outcome)
