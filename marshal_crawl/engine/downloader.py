"""Scrapy's downloader, replaced by the spider's own way to the process's download path.

Scrapy keeps slots, robots.txt and retries for each crawler, where we need them for the process.
"""

import asyncio

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.internet.defer import Deferred

from marshal_crawl.engine.spider import RowSpider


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
