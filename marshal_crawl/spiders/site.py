"""The same-domain spider that all seven tables share."""

import asyncio
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.spiders import CrawlSpider
from twisted.internet import defer
from twisted.python.failure import Failure

from marshal_crawl.download.network import Network
from marshal_crawl.errors import MarshalError, unexpected
from marshal_crawl.feeds import feeds_of
from marshal_crawl.harvest.harvest import Harvest, Sink
from marshal_crawl.harvest.page_item import PageItem, read_page
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.job import read_job
from marshal_crawl.model.outcome import State
from marshal_crawl.model.page import Page, QueuedUrl, Skip
from marshal_crawl.model.tables import Column, Table
from marshal_crawl.project import options_from
from marshal_crawl.settings import TABLE_PIPELINES
from marshal_crawl.spiders.base import RowSpider
from marshal_crawl.store.db.connect import open_store


class AnsweredResponse(Response):
    """Carries the exact answer, which Scrapy's headers and body cannot."""

    answer: FetchResult


class SiteSpider(RowSpider, CrawlSpider):
    """Its links come from the harvest's frontier, not from `rules`, so that a kill loses none."""

    table: ClassVar[Table]
    custom_settings: dict[Any, Any] | None = {"ITEM_PIPELINES_BASE": TABLE_PIPELINES}  # noqa: RUF012

    def __init__(self, harvest: Harvest, sink: Sink | None = None, owner: bool = False) -> None:
        """With `owner`, the spider closes the harvest, its store and its network."""
        super().__init__()
        self.harvest = harvest
        self.outcome = harvest.outcome
        self._sink = sink
        self._pages: dict[int, asyncio.Future[Page]] = {}
        self._is_owner = owner

    @classmethod
    def prepare(cls, arguments: Sequence[Pair], settings: BaseSettings) -> dict[str, Any]:
        job = read_job(cls.table, arguments, options_from(settings))
        network = Network()
        return {
            "harvest": Harvest(job, open_store(settings["MARSHAL_STORE"]), network),
            "owner": True,
        }

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        if "harvest" not in kwargs:
            kwargs = cls.prepare([(k, str(v)) for k, v in kwargs.items()], crawler.settings)
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider._on_error, signals.spider_error)
        crawler.signals.connect(spider._on_error, signals.item_error)
        crawler.signals.connect(spider._on_scraped, signals.item_scraped)
        crawler.signals.connect(spider._on_drop, signals.item_dropped)
        crawler.signals.connect(spider._on_engine_stopped, signals.engine_stopped)
        return spider

    @property
    def columns(self) -> Sequence[Column]:
        return self.harvest.job.columns

    async def work(self) -> None:
        if self.harvest.workers > 1 and self.settings.getdict("ITEM_PIPELINES"):
            self.logger.warning(
                "With ITEM_PIPELINES there is one worker, so that they see each page."
            )
            self.harvest.workers = 1
        try:
            if feeds := feeds_of(self.crawler):
                await feeds.open_files()
            await self.harvest.run(self._visit, self._sink or (feeds.export if feeds else None))
        except MarshalError as error:
            self.harvest.fail(error)
        except Exception as error:
            # Scrapy would close the spider as if it had merely stopped, and keep a cut output.
            self.outcome.fail(unexpected(error))
            raise
        finally:
            self.cancel_downloads()

    async def download(self, request: Request) -> Response:
        answer = request.meta.pop("answer")
        response = AnsweredResponse(answer.url, answer.status or 0, request=request)
        response.answer = answer
        return response

    def parse_page(self, response: Response, queued: QueuedUrl) -> list[PageItem]:
        assert isinstance(response, AnsweredResponse)
        answer = response.answer
        # Scrapy's objects live in cycles, which would keep the body until a full collection.
        del response.answer
        return [read_page(queued, answer)] if self.harvest.is_running else []

    def closed(self, reason: str) -> None:
        if reason == "shutdown":
            self.harvest.stop(State.INTERRUPTED)
        self.harvest.stop(State.STOPPED, f"Scrapy closed the spider: {reason}.")

    async def _visit(self, queued: QueuedUrl) -> Page:
        request = Request(
            queued.url,
            self.parse_page,
            errback=self._on_download_error,
            cb_kwargs={"queued": queued},
            meta={"verbatim_url": True, "answer": await self.harvest.download(queued)},
        )
        self.crawler.engine.crawl(request)
        self._pages[queued.key] = page = asyncio.Future[Page]()
        return await page

    def _on_scraped(self, item: PageItem) -> None:
        if not (page := self._pages.pop(item.page.queued.key)).done():
            page.set_result(item.page)

    def _on_download_error(self, failure: Failure) -> None:
        if not isinstance(failure.value, asyncio.CancelledError | defer.CancelledError):
            self._on_error(failure)
            if not isinstance(failure.value, MarshalError):
                failure.raiseException()

    def _on_error(self, failure: Failure) -> None:
        assert failure.value is not None
        self.harvest.fail(failure.value)

    def _on_drop(self, item: PageItem) -> None:
        item.page.skip = Skip.DROPPED
        self._on_scraped(item)

    async def _on_engine_stopped(self) -> None:
        if self._is_owner:
            self.harvest.close()
            self.harvest.db.close()
            await self.harvest.session.network.close()
