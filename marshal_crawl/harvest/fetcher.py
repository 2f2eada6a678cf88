"""A run's downloads. Each URL is fetched once, be it a page, an asset or a redirect's target."""

import asyncio

from marshal_crawl.download.redirects import follow
from marshal_crawl.download.session import Session
from marshal_crawl.harvest.revalidation import Revalidator
from marshal_crawl.model.answer import Answer, Problem, failure
from marshal_crawl.store.database import Database
from marshal_crawl.store.responses import fetched_in_run
from marshal_crawl.store.results import has_assets
from marshal_crawl.store.runs import Run


class Fetcher:
    def __init__(self, db: Database, run: Run, session: Session) -> None:
        self.session = session
        self._signs_in = bool(session.options.login or session.options.cookies)
        self._db = db
        self._run = run
        self._revalidator = Revalidator(db, run, session)
        self._downloading: dict[str, asyncio.Event] = {}
        self._unstored: dict[str, Answer] = {}
        # Until something other than a page is fetched, the frontier alone rules out repeats.
        self._may_repeat = has_assets(db, run)

    async def page(self, url: str) -> Answer:
        async def hop(target: str) -> Answer:
            if target != url:
                if self.session.rules.skip.found_in_url(target):
                    return failure(target, Problem.NOT_FOLLOWED, "A skip rule matches it")
                self._may_repeat = True
            return await self._once(target, target != url)

        return await follow(url, hop, self.session.site.includes)

    async def asset(self, url: str) -> Answer:
        self._may_repeat = True
        return await follow(url, lambda target: self._once(target, target != url))

    def stored(self, answer: Answer) -> None:
        self._unstored.pop(answer.url, None)

    async def _once(self, url: str, is_hop: bool) -> Answer:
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


def _is_reusable(answer: Answer) -> bool:
    # A redirect may depend on a cookie that it has just set.
    return answer.is_good and not answer.is_redirect
