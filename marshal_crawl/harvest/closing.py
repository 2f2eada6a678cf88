"""What a run does once it has walked the site: find what is gone, and tidy the history."""

import asyncio
from collections.abc import Collection, Iterable
from itertools import chain

from marshal_crawl.changes.absence import declare_gone, missed_pages
from marshal_crawl.changes.tracking import track_passed_over
from marshal_crawl.download.session import Session
from marshal_crawl.harvest.proof import Proof
from marshal_crawl.model.job import Job
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.page import Skip
from marshal_crawl.store.counters import next_serial
from marshal_crawl.store.database import Database
from marshal_crawl.store.expiry import expire_bookkeeping
from marshal_crawl.store.packing import count_superseded, pack_superseded
from marshal_crawl.store.page_changes import adopt_from_queries
from marshal_crawl.store.reached import Absent
from marshal_crawl.store.runs import Run

_NOTICE = (
    "{} seems to have shown a notice, such as a maintenance page, in place of its links. "
    "The pages below it keep their rows."
)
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

    async def close(self, state: State, outcome: Outcome, sitemaps: Collection[str]) -> str | None:
        """Returns why the walk was not complete after all, if so."""
        db, run, shortfall = self._db, self._run, None
        if outcome.skipped[Skip.STORE_RULES] and self._job.recipe is None:
            track_passed_over(db, self._job, run)
        if self._job.follows_links and (missed := missed_pages(db, run, state, outcome)):
            shortfall = await self._find_gone(missed, outcome, sitemaps)
        if not run.is_query:
            adopt_from_queries(db, run)
        expire_bookkeeping(db, run)
        if count_superseded(db) >= (_WORTH_A_QUERYS_TIME if run.is_query else 1):
            for steps in (pack_superseded(db), db.release_space()):
                for _ in steps:
                    await asyncio.sleep(0)
        return shortfall

    async def _find_gone(
        self, missed: list[Absent], outcome: Outcome, sitemaps: Collection[str]
    ) -> str | None:
        proof = Proof(self._db, self._run, self._session)
        notices = await proof.behind_notices(missed)
        missed = _without(missed, chain(*notices.values()))
        if self._job.options.sitemaps:
            missed = _without(missed, await proof.unlisted(missed, sitemaps))
        if self._resumed_at is not None:
            missed = _without(missed, await proof.moved(missed, self._resumed_at))
        declare_gone(self._db, self._run, missed)
        if self._job.first_url in notices:
            return _NOTICE.format(self._job.first_url)
        # It may be the soft 404 of a closed section, which must not make every run incomplete.
        if notices:
            outcome.advice["notice"] = _NOTICE.format(next(iter(notices)))
        return None


def _without(pages: list[Absent], others: Iterable[Absent]) -> list[Absent]:
    keys = {page.key for page in others}
    return [page for page in pages if page.key not in keys]
