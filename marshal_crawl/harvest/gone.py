"""Finish a run: verify that the pages which it missed are gone, and tidy the history."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from itertools import chain, islice
from typing import TypeVar

from marshal_crawl.changes.compare import ReadableVersion, wording
from marshal_crawl.changes.detect import GONE_STATUSES, track_passed_over
from marshal_crawl.changes.gone import branches, declare_gone, missed_pages
from marshal_crawl.download.session import Session
from marshal_crawl.harvest.fetcher import Revalidator
from marshal_crawl.harvest.page_item import finish_links, read_page
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.job import Job
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.page import Page, QueuedUrl, Skip
from marshal_crawl.model.unsafe import UNSAFE_MARK
from marshal_crawl.model.urls import key_of, without_query
from marshal_crawl.store.db.counters import next_serial
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.packing import count_superseded, pack_superseded
from marshal_crawl.store.pages import reached
from marshal_crawl.store.pages.baselines import versions
from marshal_crawl.store.pages.changes import adopt_from_queries
from marshal_crawl.store.pages.expiry import expire_bookkeeping
from marshal_crawl.store.pages.reached import Absent, Hub
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import Visits, read_links

T = TypeVar("T")
# It may link to a sign-in and an imprint.
_MOST_TITLES_BELOW_A_NOTICE = 3
_NOTICE = (
    "{} seems to have shown a notice, such as a maintenance page, in place of its links. "
    "The pages below it keep their rows."
)
# Packing begins with a look at the whole latest state, which a small query should not wait for.
_WORTH_A_QUERYS_TIME = 1000


class GoneVerifier:
    """Each method takes pages that the walk has missed."""

    def __init__(self, db: Database, run: Run, session: Session) -> None:
        self._db = db
        self._run = run
        self._session = session
        self._revalidator = Revalidator(db, run, session)

    async def behind_notices(self, missed: list[Absent]) -> dict[str, list[Absent]]:
        """By the URL that led to them, and showed a maintenance page or the like instead."""
        below = branches(missed)
        hubs = reached.hubs(self._db, self._run, list(below))

        async def is_notice(url: str) -> bool:
            hub = hubs[url]
            if hub.titles_below > min(_MOST_TITLES_BELOW_A_NOTICE, len(below[url]) - 1):
                return False
            # The same page under another query is like it on any day.
            itself = (without_query(url), hub.title)
            others = (p for p in below[url] if (without_query(p.url), p.title) != itself)
            page = next((each for each in others if each.present), None)
            return page is not None and await self._hides(url, hub, page)

        return {url: below[url] for url in await self._those(is_notice, hubs)}

    async def unlisted(self, missed: list[Absent], sitemaps: Collection[str]) -> list[Absent]:
        """Those that are still there, of a sitemap that was not read this time."""
        below = branches(missed)
        walked = Visits(self._db, self._run.id).known(list(map(key_of, below)), labelled_only=True)
        lost = [url for url in below if url not in sitemaps and key_of(url) not in walked]
        return await self._those(self._is_there, [page for url in lost for page in below[url]])

    async def moved(self, missed: list[Absent], resumed_at: int) -> list[Absent]:
        """While a run was interrupted, a link may have moved to a page that it had read."""

        async def may_lead_further(page: reached.Fetched) -> bool:
            now = await self._read(page.url)
            before = {url.removesuffix(UNSAFE_MARK) for url in read_links(self._db, page.links)}
            return not now.answer.is_good or not before.issuperset(now.links)

        alive = await self._those(self._is_there, missed)
        earlier = reached.fetched_until(self._db, self._run, resumed_at)
        if not alive:
            return []
        leading = await self._those(may_lead_further, earlier, one_is_enough=True)
        return alive if leading else []

    async def _hides(self, url: str, hub: Hub, page: Absent) -> bool:
        """A notice is known by standing in for the missed page too, or by having passed."""
        now = await self._read(page.url)
        if now.answer.status in GONE_STATUSES:
            return False
        parent = await self._read(url)
        if now.answer.is_host_failure or parent.answer.is_host_failure:
            return True
        if page.url in parent.links and not self._session.options.javascript:
            return True
        # Many sites send what they have removed to the page above it.
        if hub.titles_below and now.answer.url == url:
            return False
        old = versions(self._db, [page.visit_id]).get(page.visit_id)
        before = old and ReadableVersion(self._db, old).source
        after, above = (each.text.read() if each.text else None for each in (now, parent))
        return after is not None and wording(above) == wording(after) != wording(before)

    async def _ask(self, url: str) -> FetchResult:
        return await self._revalidator.page(url)

    async def _read(self, url: str) -> Page:
        return finish_links(read_page(QueuedUrl(0, url, None, 1), await self._ask(url)).page)

    async def _is_there(self, page: Absent) -> bool:
        return bool(page.present) and (await self._ask(page.url)).status not in GONE_STATUSES

    async def _those(
        self, test: Callable[[T], Awaitable[bool]], items: Iterable[T], one_is_enough: bool = False
    ) -> list[T]:
        found: list[T] = []
        remaining, at_once = iter(items), self._session.options.connections_per_host
        while not (found and one_is_enough) and (some := list(islice(remaining, at_once))):
            results = await asyncio.gather(*map(test, some))
            found += [item for item, passed in zip(some, results, strict=True) if passed]
        return found


class RunFinisher:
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
        proof = GoneVerifier(self._db, self._run, self._session)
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
