"""Download each URL of a run once, asking only for what has changed since the store saw it."""

import asyncio

from marshal_crawl.download.redirects import follow
from marshal_crawl.download.session import Session
from marshal_crawl.errors import NotStored
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Outline, Problem, failure
from marshal_crawl.model.limits import KB
from marshal_crawl.model.times import parse_http_date
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.baselines import has_history, stored_answer
from marshal_crawl.store.pages.responses import fetched_in_run
from marshal_crawl.store.pages.results import has_assets
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import read_links


class Revalidator:
    def __init__(self, db: Database, run: Run, session: Session) -> None:
        self._db = db
        self._run = run
        self._session = session
        self._is_on = not session.options.fresh and has_history(db, run.variant)

    async def request(self, url: str) -> FetchResult:
        """After a 304, the stored answer with the new times."""
        run, session = self._run, self._session
        stored = self._is_on and stored_answer(self._db, run.variant, run.account or "", url)
        if not stored or stored.digest is None or not (conditions := _conditions(stored.answer)):
            return await session.request(url)
        answer = await session.request(url, conditions)
        if answer.status != 304:
            return answer
        try:
            data = read_body(self._db, stored.digest)
            # A rendered page's links were not those of its body.
            links = [] if session.options.javascript else read_links(self._db, stored.links)
        except NotStored:  # pruned while we asked
            return await session.request(url)
        if len(data) > session.options.max_page_size * KB:
            return await session.request(url)
        same = stored.answer
        same.body, same.load_time, same.fetched_at = Body(data), answer.load_time, answer.fetched_at
        same.stored_as, same.sign_ins = stored.response_id, answer.sign_ins
        same.outline = Outline(stored.title, links) if links else None
        return same


def _conditions(stored: FetchResult) -> dict[str, str]:
    """A Last-Modified that was not yet past would vouch for later edits too."""
    if stored.header("etag") is None:
        modified = parse_http_date(stored.header("last-modified") or "")
        sent = parse_http_date(stored.header("date") or "")
        if modified and sent and modified >= sent:
            return {}
    return stored.conditions


class Fetcher:
    def __init__(self, db: Database, run: Run, session: Session) -> None:
        self.session = session
        self._signs_in = bool(session.options.login or session.options.cookies)
        self._db = db
        self._run = run
        self._revalidator = Revalidator(db, run, session)
        self._downloading: dict[str, asyncio.Event] = {}
        self._unstored: dict[str, FetchResult] = {}
        # Until something other than a page is fetched, the frontier alone rules out repeats.
        self._may_repeat = has_assets(db, run)

    async def page(self, url: str) -> FetchResult:
        async def hop(target: str) -> FetchResult:
            if target != url:
                if self.session.rules.skip.found_in_url(target):
                    return failure(target, Problem.NOT_FOLLOWED, "A skip rule matches it")
                self._may_repeat = True
            return await self._once(target, target != url)

        return await follow(url, hop, self.session.site.includes)

    async def asset(self, url: str) -> FetchResult:
        self._may_repeat = True
        return await follow(url, lambda target: self._once(target, target != url))

    def stored(self, answer: FetchResult) -> None:
        self._unstored.pop(answer.url, None)

    async def _once(self, url: str, is_hop: bool) -> FetchResult:
        while url in self._downloading:
            await self._downloading[url].wait()
        answer = self._unstored.get(url)
        if answer is None and self._may_repeat:
            answer = fetched_in_run(self._db, self._run.id, url)
        # Only a new answer shows whether a redirect came of a session that has ended.
        if answer is not None and _is_reusable(answer) and not (is_hop and self._signs_in):
            return answer
        done = self._downloading[url] = asyncio.Event()
        try:
            answer = await self._revalidator.request(url)
        finally:
            del self._downloading[url]
            done.set()
        if _is_reusable(answer):
            self._unstored[url] = answer
        return answer


def _is_reusable(answer: FetchResult) -> bool:
    # A redirect may depend on a cookie that it has just set.
    return answer.is_good and not answer.is_redirect
