"""The base of our spiders, with the scheduler and the downloader that replace Scrapy's."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from typing import Any

from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import BaseSettings
from twisted.internet.defer import Deferred

from marshal_crawl.model.connection import Pair
from marshal_crawl.model.outcome import Outcome
from marshal_crawl.model.tables import Column


class RowSpider(Spider):
    outcome: Outcome

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.downloads: set[asyncio.Task[Response]] = set()

    @classmethod
    def prepare(cls, arguments: Sequence[Pair], settings: BaseSettings) -> dict[str, Any]:
        """The spider's keyword arguments for these `-a` values. Bad input is refused here."""
        raise NotImplementedError

    @property
    def columns(self) -> Sequence[Column]:
        """The columns of the rows, for a feed's types and for its heading when it has no rows."""
        return []

    async def start(self) -> AsyncIterator[Any]:
        """Requests go straight to the engine, which stays open for as long as this lasts."""
        await self.work()
        nothing: list[Request] = []
        for request in nothing:
            yield request

    async def work(self) -> None:
        raise NotImplementedError

    async def download(self, request: Request) -> Response:
        raise NotImplementedError

    def cancel_downloads(self) -> int:
        return sum(task.cancel() for task in self.downloads)


class SpiderDownloader:
    def __init__(self, crawler: Crawler) -> None:
        assert isinstance(crawler.spider, RowSpider)
        self._spider = crawler.spider
        self.active = self._spider.downloads

    def fetch(self, request: Request) -> Deferred[Response]:
        task = asyncio.create_task(self._spider.download(request))
        self.active.add(task)
        task.add_done_callback(self.active.discard)
        return Deferred.fromFuture(task)

    def needs_backout(self) -> bool:
        return False

    async def stop(self) -> int:
        return self._spider.cancel_downloads()

    def close(self) -> None:
        self._spider.cancel_downloads()


class PassThroughScheduler(BaseScheduler):
    def __init__(self) -> None:
        self._requests: deque[Request] = deque()

    def has_pending_requests(self) -> bool:
        return bool(self._requests)

    def enqueue_request(self, request: Request) -> bool:
        self._requests.append(request)
        return True

    def next_request(self) -> Request | None:
        return self._requests.popleft() if self._requests else None
