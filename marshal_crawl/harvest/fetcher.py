"""Download each URL of a run once, and revalidate what earlier runs have stored."""

import asyncio
from collections.abc import Callable

from marshal_crawl.crawl.fetcher import Fetcher
from marshal_crawl.crawl.pace import Pace
from marshal_crawl.download.session import Session
from marshal_crawl.model.fetch_result import FetchResult, Outline
from marshal_crawl.model.routes import route_of
from marshal_crawl.store.bodies import open_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.baselines import has_history, stored_answer
from marshal_crawl.store.pages.responses import fetched_in_run
from marshal_crawl.store.pages.results import has_assets
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import split_links


class Revalidator(Fetcher):
    """Ask the site each time, even for a URL that the run has already."""

    def __init__(self, db: Database, run: Run, session: Session) -> None:
        super().__init__(session)
        self._db = db
        self._run = run
        self._has_history = has_history(db, run.variant)

    def _stored(self, url: str) -> tuple[FetchResult, Callable[[], None]] | None:
        db, run = self._db, self._run
        stored = self._has_history and stored_answer(db, run.variant, run.account or "", url)
        if not stored or not (body := stored.answer.body):
            return None
        answer = stored.answer
        answer.stored_as = stored.response_id

        def load() -> None:
            was_page = stored.title is not None or stored.links
            # A rendered page's links were not those of its body.
            if was_page and stored.text and not self.session.options.javascript:
                text = body if stored.text == stored.body_id else open_body(db, stored.text)
                listed = open_body(db, stored.links) if stored.links else None
                links = split_links(listed.read()) if listed else []
                answer.outline = Outline(stored.title, links, stored.canonical, text, listed)

        return answer, load


class RunFetcher(Revalidator):
    """Give a URL's answer to all that lead to it in one run: links, redirects and assets."""

    def __init__(self, db: Database, run: Run, session: Session, pace: Pace | None = None) -> None:
        super().__init__(db, run, session)
        self._signs_in = bool(session.options.login or session.options.cookies)
        self._pace = pace or Pace()
        self._turn = asyncio.Lock()
        self._downloading: dict[str, asyncio.Event] = {}
        self._unstored: dict[str, FetchResult] = {}
        # Until something other than a page is fetched, the frontier alone rules out repeats.
        self._may_repeat = has_assets(db, run)

    async def page(self, url: str, is_in_scope: Callable[[str], bool] | None = None) -> FetchResult:
        # An application's routes share one answer.
        self._may_repeat |= "#" in url and bool(route_of(url))
        return await super().page(url, is_in_scope)

    async def file(self, url: str) -> FetchResult:
        self._may_repeat = True
        return await super().file(url)

    def stored(self, answer: FetchResult) -> None:
        self._unstored.pop(answer.url, None)

    async def _hop(self, url: str, is_redirected: bool) -> FetchResult:
        # Such as a language that the redirect has set, which the URL's own row must not have.
        if is_redirected and self.session.headers.has_own_cookies(url):
            return await self.health.request(self.session, url)
        self._may_repeat |= is_redirected
        while url in self._downloading:
            await self._downloading[url].wait()
        answer = self._unstored.get(url)
        if answer is None and self._may_repeat:
            answer = fetched_in_run(self._db, self._run.id, url)
        # Only a new answer shows whether a redirect came of a session that has ended.
        if answer is not None and _is_reusable(answer) and not (is_redirected and self._signs_in):
            return answer
        done = self._downloading[url] = asyncio.Event()
        try:
            if self._pace.idle:
                async with self._turn:
                    answer = await super()._hop(url, is_redirected)
                    await self._pace.after_page()
            else:
                answer = await super()._hop(url, is_redirected)
        finally:
            del self._downloading[url]
            done.set()
        if _is_reusable(answer):
            self._unstored[url] = answer
        return answer


def _is_reusable(answer: FetchResult) -> bool:
    # A redirect may depend on a cookie that it has just set.
    return answer.is_good and not answer.is_redirect
