"""Fetch the images, style sheets and scripts that pages name."""

import asyncio
from collections.abc import Callable, Iterable

from w3lib.url import parse_data_uri

from marshal_crawl.harvest.fetcher import RunFetcher
from marshal_crawl.harvest.recent_set import RecentSet
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure
from marshal_crawl.model.page import Asset
from marshal_crawl.model.urls import WEB_SCHEMES, key_of, origin_of
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.responses import asset_in_run
from marshal_crawl.store.pages.results import has_asset
from marshal_crawl.store.pages.runs import Run


class Assets:
    def __init__(
        self, db: Database, run: Run, fetcher: RunFetcher, keep: Callable[[Asset], None]
    ) -> None:
        self._db = db
        self._run = run
        self._fetcher = fetcher
        self._keep = keep
        self._fetching: dict[int, asyncio.Task[None]] = {}
        self._unstored: dict[int, FetchResult] = {}
        self._stored = RecentSet[int](50_000)
        self._turns: dict[str, asyncio.Semaphore] = {}
        self._is_cancelled = False
        self.shortfall: str | None = None

    async def fetch(self, urls: Iterable[str]) -> None:
        """Return once each is on its way to the store, so that no page gets there before them."""
        tasks = [task for url in set(urls) if (task := self._start(url))]
        if tasks:
            await asyncio.wait(tasks)
        for task in tasks:
            if not task.cancelled():
                task.result()

    def add(self, asset: Asset) -> None:
        """Keep one that was fetched by other means, unless the run has it."""
        key = key_of(asset.url)
        if key not in self._fetching and self._is_new(key):
            self._unstored[key] = asset.answer
            self._keep(asset)

    def answer_of(self, url: str) -> FetchResult | None:
        """Return the answer for an asset that has been fetched."""
        return self._unstored.get(key_of(url)) or asset_in_run(self._db, self._run.id, url)

    def stored(self, asset: Asset) -> None:
        self._unstored.pop(key_of(asset.url), None)

    def cancel(self) -> None:
        self._is_cancelled = True
        for task in self._fetching.values():
            task.cancel()

    def _start(self, url: str) -> asyncio.Task[None] | None:
        key = key_of(url)
        if key not in self._fetching and self._is_new(key):
            self._fetching[key] = asyncio.create_task(self._fetch(key, url))
        return None if self._is_cancelled else self._fetching.get(key)

    def _is_new(self, key: int) -> bool:
        if key in self._stored or key in self._unstored or self._is_cancelled:
            return False
        if has_asset(self._db, self._run, key):
            self._stored.trim()
            self._stored.add(key)
        return key not in self._stored

    async def _fetch(self, key: int, url: str) -> None:
        answer = await self._download(url) if url.startswith(WEB_SCHEMES) else _inline(url)
        is_left_out = answer.problem in (Problem.ROBOTS, Problem.NOT_FOLLOWED, Problem.REFUSED)
        if url.startswith(WEB_SCHEMES) and not (answer.is_good or is_left_out):
            self.shortfall = f"{url[:200]}: {answer.cause}"
        self._unstored[key] = answer
        del self._fetching[key]
        self._keep(Asset(url, answer))

    async def _download(self, url: str) -> FetchResult:
        host = origin_of(url).server
        if host not in self._turns:
            self._turns[host] = asyncio.Semaphore(
                self._fetcher.session.options.connections_per_host
            )
        # Queueing here, not at the host, lets pages pass and lets us give up on a dead host.
        async with self._turns[host]:
            return await self._fetcher.file(url)


def _inline(url: str) -> FetchResult:
    if not url.startswith("data:"):
        return failure("", Problem.REFUSED, "Only valid http and https URLs are fetched")
    try:
        inline = parse_data_uri(url)
    except ValueError:
        return failure("", Problem.REFUSED, "The data: URL is not valid")
    return FetchResult("", headers=[("Content-Type", inline.media_type)], body=Body(inline.data))
