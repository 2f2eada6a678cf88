"""Run a harvest or a theme inside Scrapy's engine, with the user's components taking part.

The frontier is in the store, and hosts' limits belong to the process. So the engine's scheduler
and downloader are replaced, and each page goes straight to its middlewares and pipelines.
"""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, cast

from pydispatch.dispatcher import getAllReceivers, liveReceivers  # type: ignore[import-untyped]
from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, DontCloseSpider
from scrapy.extensions.corestats import CoreStats
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from marshal_crawl.download.session import MIDDLEWARES
from marshal_crawl.errors import BadInput, MarshalError, RunFailed, unexpected
from marshal_crawl.feeds import RowFeeds
from marshal_crawl.memory import tune_allocator, tune_garbage_collector
from marshal_crawl.middlewares import PAGE_REQUEST, DownloaderMiddlewares, error_for, response_for
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.tables import Column
from marshal_crawl.project import export_variables
from marshal_crawl.spiders.components import choose_components, warn_of_useless

_SECONDS_TO_FINISH_PAGES = 3


@dataclass
class Scraped:
    """What came of one response: the items that passed the pipelines, and the requests."""

    items: list[Any] = field(default_factory=list)
    requests: list[Any] = field(default_factory=list)
    error: BaseException | None = None


class SpiderRun:
    """Does a spider's `work` once Scrapy has read the start requests, and then closes the spider.

    It stands apart from the spider, whose attributes are the user's to name.
    """

    middlewares: DownloaderMiddlewares

    def __init__(self, spider: "RowSpider", arguments: Sequence[Pair], given: Any) -> None:
        """Prepare the run.

        `arguments` are the `-a` values in order. The runner has none, and gives the work.
        """
        self.spider, self.crawler, self.settings = spider, spider.crawler, spider.settings
        self.arguments, self.given = arguments, given
        self.outcome: Outcome = getattr(given, "outcome", None) or Outcome()
        self.columns: Sequence[Column] = ()
        # Whether any code of the user's must see each page.
        self.is_extended = False
        self.start_requests: list[Request] = []
        self.task: asyncio.Task[None] | None = None
        self.pages_under_way: set[asyncio.Task[Any]] = set()
        self.is_closing = self.has_closed_pipelines = False
        self._scraped: dict[object, Scraped] = {}
        if given is None:
            export_variables(self.settings)
            warn_of_useless(self.settings)
        choose_components(self.settings)
        connect = self.crawler.signals.connect
        connect(self._on_idle, signals.spider_idle)
        connect(self._on_item, signals.item_scraped)
        connect(self._on_error, signals.item_error)
        connect(self._on_error, signals.spider_error)
        connect(self._on_stopped, signals.engine_stopped)

    async def work(self, feeds: RowFeeds | None) -> None:
        """Do what the spider is for. Here, that is a coroutine function of the runner's."""
        await self.given()

    def stop(self, reason: str) -> None:
        """End the work early, because Scrapy closes the spider."""
        assert self.task
        self.task.cancel()

    async def release(self) -> None:
        """Close what the work has opened, now that the feeds are written."""

    def use_one_worker(self, work: Any) -> None:
        if work.workers > 1:
            self.spider.logger.warning("There is one worker, so that your code sees each page.")
        work.workers = 1

    async def begin_page(self, request: Request) -> None:
        """Have a closing spider finish this task's page, or else not begin it."""
        if self.is_closing:
            await asyncio.Future()
        task = asyncio.current_task()
        assert task
        self.pages_under_way.add(task)
        task.add_done_callback(self.pages_under_way.discard)
        self._send(signals.request_scheduled, request=request)

    async def scrape(self, result: Response | Failure, request: Request) -> Scraped:
        """Pass a response through the spider middlewares, the callback and the item pipelines."""
        scraper = self.crawler.engine.scraper
        scraped = self._scraped[result] = Scraped()
        try:
            if isinstance(result, Failure):
                outputs = await scraper.call_spider_async(result, request)
            else:
                self._send(signals.response_received, response=result, request=request)
                call = scraper.call_spider_async
                outputs = await scraper.spidermw.scrape_response_async(call, result, request)
            async for output in as_async_generator(outputs):
                if isinstance(output, Request | tuple):
                    scraped.requests.append(output)
                elif output is not None and not self.has_closed_pipelines:
                    await scraper.start_itemproc_async(output, response=result)
        except CloseSpider as close:
            self._close_soon(close.reason)
        except Exception:
            self.spider.logger.exception("Spider error processing %s", request)
            failure = Failure()  # type: ignore[no-untyped-call]
            self._send(signals.spider_error, failure=failure, response=result)
        finally:
            del self._scraped[result]
        if self.has_closed_pipelines:
            await asyncio.Future()  # The page is left for the next run.
        return scraped

    def _send(self, signal: object, **arguments: Any) -> None:
        self.crawler.signals.send_catch_log(signal, spider=self.spider, **arguments)

    def _on_idle(self) -> None:
        if self.task is None and self.outcome.state is State.RUNNING:
            self.task = asyncio.create_task(self._run())
        if self.task and not self.task.done():
            raise DontCloseSpider

    async def _run(self) -> None:
        scraper = self.crawler.engine.scraper
        managers = (self.middlewares.manager, scraper.spidermw, scraper.itemproc)
        self.is_extended |= any(each and each.middlewares for each in managers) or any(
            not isinstance(getattr(receiver, "__self__", None), SpiderRun | RowFeeds | CoreStats)
            for each in (signals.request_scheduled, signals.response_received, signals.item_scraped)
            for receiver in liveReceivers(getAllReceivers(self.crawler, each))
        )
        if self.given is None:
            tune_garbage_collector()
            tune_allocator()
        MIDDLEWARES.set(self.middlewares if self.is_extended else None)
        try:
            await self.work(self.crawler.get_extension(RowFeeds))
        except MarshalError as error:
            self.outcome.fail(error)
        except Exception as error:
            self.spider.logger.exception("The crawl failed.")
            self.outcome.fail(unexpected(error))
        self._close_soon("finished" if self.outcome.has_output else "failed")

    def _close_soon(self, reason: str) -> None:
        closing = self.crawler.engine.close_spider_async(reason=reason, error=reason == "failed")
        self._closing = asyncio.create_task(closing)

    def _on_item(self, item: Any, response: object) -> None:
        if response is None:
            self.outcome.fail(BadInput("start() cannot give items. Yield them from a callback."))
        elif item is not None and response in self._scraped:
            self._scraped[response].items.append(item)

    def _on_error(self, failure: Failure, response: object) -> None:
        assert failure.value is not None
        if response in self._scraped:
            self._scraped[response].error = failure.value
        else:
            self.outcome.fail(unexpected(failure.value))

    async def _on_stopped(self) -> None:
        if self.given is None:
            await self.release()
            # Our `crawl` command prints this; `runspider` and another project's `crawl` do not.
            if not self.settings.getbool("SUMMARY_IS_PRINTED"):
                level = logging.INFO if self.outcome.has_output else logging.ERROR
                self.spider.logger.log(level, "%s", self.outcome.error or self.outcome.summary())


class RowSpider(Spider):
    """The base of our spiders."""

    run_class: ClassVar[type[SpiderRun]] = SpiderRun
    spider_run: SpiderRun

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        given, repeated = kwargs.pop("_given", None), kwargs.pop("_arguments", None)
        spider = super().from_crawler(crawler, *args, **kwargs)
        # `shell`, `fetch`, `parse` and `check` ask for URLs of their own, and get a plain spider.
        if not (crawler.settings.frozen or cls.start.__module__.startswith("scrapy.commands")):
            arguments = repeated or [(name, str(value)) for name, value in kwargs.items()]
            spider.spider_run = cls.run_class(spider, arguments, given)
        return spider


def _run_of(spider: Spider | None) -> SpiderRun:
    return cast(RowSpider, spider).spider_run


class StartScheduler(BaseScheduler):
    """Collects the start requests for the frontier, and ends the work when the spider closes."""

    def open(self, spider: Spider) -> None:
        self._run = _run_of(spider)

    def enqueue_request(self, request: Request) -> bool:
        if self._run.task is None:
            self._run.start_requests.append(request)
        else:
            self._run.spider.logger.error("%s is dropped. Yield it from a callback.", request)
        return self._run.task is None

    def has_pending_requests(self) -> bool:
        return False

    def next_request(self) -> None:
        return None

    def close(self, reason: str) -> Deferred[None]:
        return Deferred.fromFuture(asyncio.create_task(self._end_work(reason)))

    async def _end_work(self, reason: str) -> None:
        run = self._run
        if run.task and not run.task.done():
            run.stop(reason)
            await asyncio.wait([run.task])
        if run.outcome.state is State.RUNNING:
            run.outcome.state = State.INTERRUPTED


class SessionDownloader:
    """Builds the downloader middlewares, and serves the downloads that pipelines ask for."""

    active = ()

    def __init__(self, crawler: Crawler) -> None:
        self._run = _run_of(crawler.spider)
        self._run.middlewares = DownloaderMiddlewares(crawler)
        # Published middlewares look into these.
        self.middleware = self._run.middlewares.manager
        self.slots: dict[str, Any] = {}

    def fetch(self, request: Request) -> Deferred[Response]:
        return Deferred.fromFuture(asyncio.create_task(self._download(request)))

    async def _download(self, request: Request) -> Response:
        if (session := self._run.middlewares.session) is None:
            raise RunFailed("A component cannot download before the first page.")
        MIDDLEWARES.set(self._run.middlewares)
        PAGE_REQUEST.set(request)
        answer = await (session.get if request.method == "GET" else session.request)(request.url)
        if error := error_for(answer):
            raise error
        return response_for(answer, request)

    def needs_backout(self) -> bool:
        return False

    async def stop(self) -> int:
        self._run.pages_under_way.clear()
        return 0

    async def _close_async(self) -> None:
        """Let pages under way finish. Scrapy awaits this before it closes the pipelines."""
        self._run.is_closing = True
        if self._run.pages_under_way:
            await asyncio.wait(self._run.pages_under_way, timeout=_SECONDS_TO_FINISH_PAGES)
        self.close()

    def close(self) -> None:
        self._run.has_closed_pipelines = True
