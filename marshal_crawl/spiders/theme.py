"""The spider that runs one theme. Scrapy imports every spider, so this imports its work late."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from marshal_crawl.errors import MarshalError, unexpected
from marshal_crawl.feeds import feeds_of
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.outcome import State
from marshal_crawl.model.tables import Column
from marshal_crawl.project import options_from
from marshal_crawl.spiders.base import RowSpider

if TYPE_CHECKING:
    from marshal_crawl.themes.crawl import ThemeCrawl


class ThemeSpider(RowSpider):
    """Crawls the clues that are due. Its feed gets all the theme's records."""

    name = "theme"

    def __init__(self, crawl: "ThemeCrawl") -> None:
        super().__init__()
        self.outcome = crawl.outcome
        self._crawl = crawl
        self._work: asyncio.Task[None] | None = None

    @classmethod
    def prepare(cls, arguments: Sequence[Pair], settings: BaseSettings) -> dict[str, Any]:
        from marshal_crawl.themes.crawl import crawl_from

        crawl = crawl_from(arguments, options_from(settings), settings["MARSHAL_STORE"])
        return {"crawl": crawl, "owner": True}

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        if "crawl" not in kwargs:
            kwargs = cls.prepare([(k, str(v)) for k, v in kwargs.items()], crawler.settings)
        is_owner = kwargs.pop("owner", False)
        spider = super().from_crawler(crawler, *args, **kwargs)
        if is_owner:
            crawler.signals.connect(spider._on_engine_stopped, signals.engine_stopped)
        return spider

    @property
    def columns(self) -> Sequence[Column]:
        return [*(field.column for field in self._crawl.theme.extraction.fields), Column("Url")]

    async def work(self) -> None:
        self._work = asyncio.create_task(self._run())
        await asyncio.wait([self._work])

    async def closed(self, reason: str) -> None:
        if self._work and self._work.cancel():
            await asyncio.wait([self._work])

    async def _run(self) -> None:
        from marshal_crawl.export.records import require_fitted
        from marshal_crawl.store.themes.records import records_in_order

        crawl, feeds = self._crawl, feeds_of(self.crawler)
        try:
            if feeds:
                await feeds.open_files()
            await crawl.run()
            if feeds and self.outcome.has_output:
                require_fitted(crawl.db, crawl.theme.name)
                await feeds.export(records_in_order(crawl.db, crawl.theme.name))
        except MarshalError as error:
            self.outcome.fail(error)
        except asyncio.CancelledError:
            self.outcome.state = State.INTERRUPTED
            raise
        except Exception as error:
            self.logger.exception("The crawl failed.")
            self.outcome.fail(unexpected(error))

    async def _on_engine_stopped(self) -> None:
        self._crawl.db.close()
        await self._crawl.network.close()
