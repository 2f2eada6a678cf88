"""What a run does once it has walked the site: find what is gone, and tidy the history."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from itertools import islice
from typing import TypeVar

from marshal_crawl.changes.absence import declare_gone, missed_pages
from marshal_crawl.changes.tracking import GONE_STATUSES, track_passed_over
from marshal_crawl.download.redirects import follow
from marshal_crawl.download.session import Session
from marshal_crawl.harvest.reading import read_page
from marshal_crawl.harvest.revalidation import Revalidator
from marshal_crawl.model.answer import Answer
from marshal_crawl.model.job import Job
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.page import Skip, Ticket
from marshal_crawl.model.unsafe import UNSAFE_MARK
from marshal_crawl.store import reached
from marshal_crawl.store.counters import next_serial
from marshal_crawl.store.database import Database
from marshal_crawl.store.expiry import expire_bookkeeping
from marshal_crawl.store.packing import count_superseded, pack_superseded
from marshal_crawl.store.page_changes import adopt_from_queries
from marshal_crawl.store.runs import Run
from marshal_crawl.store.visits import read_links

T = TypeVar("T")
# Packing begins with a look at the whole latest state, which a small query should not wait for.
_WORTH_A_QUERYS_TIME = 1000


class Closing:
    """Made in the transaction that opens the run."""

    def __init__(self, db: Database, job: Job, run: Run, session: Session) -> None:
        self._db = db
        self._job = job
        self._run = run
        self._session = session
        self._resumed_at = next_serial(db) if run.discovered else None

    async def close(self, state: State, outcome: Outcome) -> None:
        db, run = self._db, self._run
        if outcome.skipped[Skip.STORE_RULES] and self._job.recipe is None:
            track_passed_over(db, self._job, run)
        if self._job.follows_links and (missed := missed_pages(db, run, state, outcome)):
            declare_gone(db, run, await self._proven(missed))
        if not run.is_query:
            adopt_from_queries(db, run)
        expire_bookkeeping(db, run)
        if count_superseded(db) >= (_WORTH_A_QUERYS_TIME if run.is_query else 1):
            for steps in (pack_superseded(db), db.release_space()):
                for _ in steps:
                    await asyncio.sleep(0)

    async def _proven(self, missed: list[reached.Absent]) -> list[reached.Absent]:
        """While a run was interrupted, a link may have moved to a page that it had read."""
        if self._resumed_at is None:
            return missed
        revalidator = Revalidator(self._db, self._run, self._session)

        async def ask(url: str) -> Answer:
            return await follow(url, revalidator.request, self._session.site.includes)

        async def is_there(page: reached.Absent) -> bool:
            return bool(page.present) and (await ask(page.url)).status not in GONE_STATUSES

        async def may_lead_further(page: reached.Fetched) -> bool:
            answer = await ask(page.url)
            before = read_links(self._db, page.links)
            now = read_page(Ticket(0, page.url, None, 1), answer).page.links
            return not answer.is_good or not {
                url.removesuffix(UNSAFE_MARK) for url in before
            }.issuperset(now)

        alive = {page.key for page in await self._those(is_there, missed)}
        earlier = reached.fetched_until(self._db, self._run, self._resumed_at)
        if alive and await self._those(may_lead_further, earlier, one_is_enough=True):
            return [page for page in missed if page.key not in alive]
        return missed

    async def _those(
        self, test: Callable[[T], Awaitable[bool]], items: Iterable[T], one_is_enough: bool = False
    ) -> list[T]:
        found: list[T] = []
        remaining, at_once = iter(items), self._job.options.connections_per_host
        while not (found and one_is_enough) and (some := list(islice(remaining, at_once))):
            results = await asyncio.gather(*map(test, some))
            found += [item for item, passed in zip(some, results, strict=True) if passed]
        return found
