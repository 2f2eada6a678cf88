"""Ask the site whether the pages that a walk has missed are really gone."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from itertools import chain, islice
from typing import TypeVar

from marshal_crawl.changes.compare import ReadableVersion, wording
from marshal_crawl.changes.gone import branches
from marshal_crawl.download.session import Session
from marshal_crawl.harvest.fetcher import Revalidator
from marshal_crawl.harvest.page_item import finish_links, read_page
from marshal_crawl.model.fetch_result import GONE_STATUSES, FetchResult
from marshal_crawl.model.page import Page, QueuedUrl
from marshal_crawl.model.unsafe import UNSAFE_MARK
from marshal_crawl.model.urls import without_query
from marshal_crawl.store.db.counters import next_serial
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages import reached
from marshal_crawl.store.pages.baselines import versions
from marshal_crawl.store.pages.reached import Absent, Hub
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import read_links

T = TypeVar("T")
# It may link to a sign-in and an imprint.
_MOST_TITLES_BELOW_A_NOTICE = 3


class GoneVerifier:
    """Sorts out the pages that a walk has missed. Make it before the run fetches anything."""

    def __init__(self, db: Database, run: Run, session: Session) -> None:
        self._db = db
        self._run = run
        self._session = session
        self._revalidator = Revalidator(db, run, session)
        self._resumed_at = next_serial(db) if run.discovered else None

    async def sort_out(
        self, missed: list[Absent], is_complete: bool
    ) -> tuple[list[Absent], dict[str, list[Absent]]]:
        """Return the pages that are gone, and those that lie behind each notice."""
        if not missed:
            return [], {}
        notices = await self._behind_notices(missed)
        missed = _without(missed, chain(*notices.values()))
        if not is_complete:
            # What could not be read may have gained the link, so only a 404 or 410 is proof.
            return _without(missed, await self._those(self._is_there, missed)), notices
        if self._resumed_at is not None:
            missed = _without(missed, await self._moved(missed, self._resumed_at))
        return missed, notices

    async def source_of(self, url: str) -> bytes | None:
        """Fetch a page once more, and return its text as UTF-8 if it answers well."""
        page = await self._read(url)
        return page.text.read() if page.text and page.answer.is_success else None

    async def _behind_notices(self, missed: list[Absent]) -> dict[str, list[Absent]]:
        """Return them by the URL that led to them, and showed a maintenance page instead."""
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

    async def _moved(self, missed: list[Absent], resumed_at: int) -> list[Absent]:
        """Return those whose link may have moved to a page read before an interruption."""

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
        """Tell a notice by its standing in for the missed page too, or by its having passed."""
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
        return finish_links(
            read_page(QueuedUrl(url, None, 1), await self._ask(url)).page, self._session
        )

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


def _without(pages: list[Absent], others: Iterable[Absent]) -> list[Absent]:
    keys = {page.key for page in others}
    return [page for page in pages if page.key not in keys]
