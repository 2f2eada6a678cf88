"""Hold what all connections of a router share, such as its recent runs."""

import asyncio
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import lru_cache
from time import monotonic
from typing import Any

from marshal_crawl.download.addresses import Reach
from marshal_crawl.download.session import Session
from marshal_crawl.harvest.rendered_cache import RenderedPages
from marshal_crawl.harvest.single_pages import OpenRun
from marshal_crawl.model.failed_sign_ins import FailedSignIns
from marshal_crawl.model.job import Job
from marshal_crawl.model.limits import limits
from marshal_crawl.model.options import Options
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.tables import PAGE
from marshal_crawl.model.urls import origin_text
from marshal_crawl.project import has_user_components
from marshal_crawl.runner import Runner
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages import runs
from marshal_crawl.store.pages.single_pages import newest_run_with
from marshal_crawl.store.refusals import StoredRefusals

_MOST_VARIANTS = 64
_RUNS_OF_A_VARIANT = 16
_PAGES_OF_A_RUN = 10_000
# These choose pages and columns. Any other option, also a future one, keeps callers apart.
_SHAPING = ("max_depth", "max_crawl_depth", "keys", "tables", "columns", "max_pages", "fresh")


class RecentRuns:
    def __init__(self, db: Database, new_session: Callable[[Job], Session]) -> None:
        self.rendered = RenderedPages()
        self._db = db
        self._new_session = new_session
        self._by_variant: dict[Hashable, dict[int, OpenRun]] = {}

    def add(self, job: Job, run: OpenRun) -> None:
        known = self._open_runs(job)
        known[run.run.id] = run
        if len(known) > _RUNS_OF_A_VARIANT:
            del known[min(known, key=lambda run_id: known[run_id].closes_at)]

    def close_later(self, run: OpenRun) -> None:
        run.closes_at = monotonic() + limits().reuse_seconds

    async def describe(self, job: Job) -> Outcome | None:
        """Store the job's one page and name the run that has it; None if that takes a crawl."""
        if job.follows_links or job.is_selective or has_user_components():
            return None
        run = await self._run_with_page(job) if _may_reuse(job) else None
        if run and job.needs_browser and run.missing_tables(job) and run.has_html(job):
            rendered = self.rendered.get(run.run.id, job.first_url)
            return await run.describe(job, rendered) if rendered else None
        if run is None:
            if job.needs_browser:
                return None
            run = await self._run_without_page(job)
            await run.fetch(job)
        return await run.describe(job)

    async def _run_with_page(self, job: Job) -> OpenRun | None:
        url = job.first_url
        while under_way := self._fetch_under_way(job):
            await under_way.wait()
        known = self._open_runs(job)
        run_id = newest_run_with(self._db, known, url) if known else None
        # A failure in a harvest stands, as its Page row does; one of a single page is tried again.
        return None if run_id is None or url in known[run_id].failed else known[run_id]

    def _fetch_under_way(self, job: Job) -> asyncio.Event | None:
        fetches = (run.fetches.get(job.first_url) for run in self._open_runs(job).values())
        return next((ended for ended in fetches if ended and not ended.is_set()), None)

    async def _run_without_page(self, job: Job) -> OpenRun:
        run = next((each for each in reversed(self._open_runs(job).values()) if not each.job), None)
        is_wanted = run and not job.options.fresh and job.first_url not in run.fetches
        if run and is_wanted and len(run.fetches) < _PAGES_OF_A_RUN:
            return run

        def create() -> runs.Run:
            record = runs.create_run(self._db, job, is_query=True)
            runs.set_state(self._db, record.id, State.DONE)
            return record

        record = await self._db.write(create)
        run = OpenRun(self._db, record, self._new_session(job), None)
        self.close_later(run)
        self.add(job, run)
        return run

    def _open_runs(self, job: Job) -> dict[int, OpenRun]:
        variant = (origin_text(job.url), _variant_of(job.options))
        now = monotonic()
        known = self._by_variant.pop(variant, {})
        known = {run_id: run for run_id, run in known.items() if run.closes_at > now}
        self._by_variant[variant] = known
        if len(self._by_variant) > _MOST_VARIANTS:
            del self._by_variant[next(iter(self._by_variant))]
        return known


def _may_reuse(job: Job) -> bool:
    return job.page is not None and job.table is not PAGE and not job.options.fresh


@lru_cache(maxsize=_MOST_VARIANTS)
def _variant_of(options: Options) -> Options:
    return replace(options, **{name: getattr(Options, name) for name in _SHAPING})


class Resources:
    def __init__(self, runner: Runner, db: Database, token: str | None, reach: Reach) -> None:
        self.runner = runner
        self.db = db
        self.token = token
        self.failed_sign_ins = FailedSignIns()
        # The most private addresses that a request may name.
        self.reach = reach
        self.recent = RecentRuns(db, self._new_session)
        self.turns = asyncio.Semaphore(limits().router_queries)
        self.tasks: set[asyncio.Task[Any]] = set()
        self.connections = 0
        self.running = 0
        self.request_bytes = 0

    @property
    def public_only(self) -> bool:
        """Tell whether callers are denied stored rows that were fetched with credentials."""
        return self.token is None

    def _new_session(self, job: Job) -> Session:
        refusals = StoredRefusals(self.db)
        return Session(self.runner.network, job.site, job.options, self.reach, refusals)
