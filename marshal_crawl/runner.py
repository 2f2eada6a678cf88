"""Start crawls in Scrapy's engine, for every interface but Scrapy's own commands."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from scrapy.crawler import AsyncCrawlerProcess
from scrapy.settings import Settings

from marshal_crawl.download.network import Network
from marshal_crawl.errors import Interrupted, MarshalError
from marshal_crawl.export.documents import open_for_job
from marshal_crawl.export.outputs import Output
from marshal_crawl.harvest.harvest import Harvest, Sink
from marshal_crawl.memory import tune_allocator, tune_garbage_collector
from marshal_crawl.model.outcome import Outcome
from marshal_crawl.project import user_settings
from marshal_crawl.spiders.base import RowSpider
from marshal_crawl.spiders.components import warn_of_useless
from marshal_crawl.spiders.tables import PageSpider
from marshal_crawl.spiders.theme import ThemeSpider
from marshal_crawl.store.pages.rows import read_rows

if TYPE_CHECKING:
    from marshal_crawl.themes.crawl import ThemeCrawl
    from marshal_crawl.themes.tally import ThemeOutcome
from marshal_crawl.store.db.database import cut_waits_short

logger = logging.getLogger(__name__)
T = TypeVar("T")
_CRAWLS_BETWEEN_COLLECTIONS = 16


class Runner:
    """Runs a process's crawls, which share the network and so each host's limits."""

    def __init__(self, process: AsyncCrawlerProcess) -> None:
        self._process = process
        self._crawls = 0
        self.network = Network()

    async def crawl(self, spider: type[RowSpider], **arguments: Any) -> None:
        """Run a spider. Cancelling this stops the crawl, and returns once it has stopped."""
        self._crawls += 1
        if not self._crawls % _CRAWLS_BETWEEN_COLLECTIONS:
            # An ended Crawler lives in cycles, which our thresholds would leave for hours.
            gc.collect()
        crawler = self._process.create_crawler(spider)
        crawling = self._process.crawl(crawler, **arguments)
        try:
            await asyncio.shield(crawling)
        except asyncio.CancelledError:
            # The engine must exist before it can be stopped.
            await asyncio.sleep(0)
            await crawler.stop_async(mode="fast")
            await crawling
            raise

    async def harvest(
        self, harvest: Harvest, sink: Sink | None = None, commit: Callable[[], None] | None = None
    ) -> Outcome:
        """Run a harvest, which counts as finished once `commit` has put its output in place."""
        try:
            await self.crawl(PageSpider, _given=harvest, row_sink=sink)
            if commit and harvest.outcome.has_output:
                commit()
        except MarshalError as error:
            harvest.outcome.fail(error)
        finally:
            await harvest.close()
        return harvest.outcome

    async def harvest_into(self, harvest: Harvest, output: Output | None) -> Outcome:
        """Run a harvest, and put its rows in place if it ends with output."""
        if output is None:
            return await self.harvest(harvest)
        if output.path and harvest.job.has_open_columns:
            # It has shown that the file can be written, but not with which columns.
            output.discard()
            return await self.harvest(harvest, None, partial(_export, harvest, output.path))
        harvest.gives_large_cells = True
        return await self.harvest(harvest, output.sink, partial(output.commit_for, harvest.outcome))

    async def with_middlewares(self, work: Callable[[], Awaitable[T]]) -> T:
        """Return what `work` gives, with its requests passing the user's downloader middlewares."""
        tasks: list[asyncio.Future[T]] = []

        async def start() -> None:
            tasks.append(asyncio.ensure_future(work()))
            await asyncio.gather(*tasks, return_exceptions=True)

        await self.crawl(RowSpider, name="fetch", _given=start)
        return tasks[0].result()

    async def theme(self, crawl: "ThemeCrawl") -> "ThemeOutcome":
        """Run a theme's crawl in a spider, so that the project's components take part."""
        await self.crawl(ThemeSpider, _given=crawl)
        return crawl.outcome


def _export(harvest: Harvest, path: Path) -> None:
    if harvest.outcome.may_write(path):
        selection = harvest.selection()
        with open_for_job(str(path), harvest.job, selection.columns) as output:
            output.write(read_rows(harvest.db, selection))
            output.commit()


def run(main: Callable[[Runner], Awaitable[T]]) -> T:
    """Run `main` on Twisted's reactor, once in a process. SIGINT and SIGTERM cancel it."""
    process = AsyncCrawlerProcess(_settings())
    # Importing it before the process exists would install the wrong reactor.
    reactor: Any = import_module("twisted.internet.reactor")

    async def whole() -> T:
        runner = Runner(process)
        try:
            return await main(runner)
        finally:
            await runner.network.close()

    loop = asyncio.get_event_loop()
    task = loop.create_task(whole())
    task.add_done_callback(lambda _: reactor.callLater(0, reactor.stop))

    def interrupt(number: int, _frame: object) -> None:
        # A second signal ends the process at once.
        signal.signal(number, signal.SIG_DFL)
        cut_waits_short()
        loop.call_soon_threadsafe(task.cancel)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    tune_garbage_collector()
    tune_allocator()
    process.start(stop_after_crawl=False, install_signal_handlers=False)
    if task.cancelled():
        raise Interrupted("Interrupted. The same command carries on from here.")
    return task.result()


def _settings() -> Settings:
    """Return our settings under the user's, less those that belong to Scrapy's commands."""
    settings = Settings()
    settings.setmodule("marshal_crawl.settings", "project")
    settings.update(user_settings())
    warn_of_useless(settings)
    for name, advice in (("FEEDS", "use -o"), ("LOG_FILE", "messages go to standard error")):
        if settings[name]:
            logger.warning("The setting %s is only for `scrapy crawl`; %s.", name, advice)
    settings["FEEDS"].clear()
    own: dict[Any, Any] = {
        "SPIDER_MODULES": [],
        "LOG_INSTALL_ROOT_HANDLER": False,
        "LOG_FILE": None,
    }
    settings.setdict(own | {"LOG_LEVELS": {"scrapy": "WARNING"}, "LOG_STDOUT": False}, "cmdline")
    return settings


def cancel_at_end_of_input() -> None:
    """Make a child process stop with its parent, also when that is killed."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(task.cancel)

    threading.Thread(target=wait, daemon=True).start()
