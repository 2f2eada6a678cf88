"""Define the spider that runs one theme.

Scrapy imports every spider, so this imports its work late.
"""

from typing import TYPE_CHECKING

import orjson
from scrapy import Request
from scrapy.http import Response

from marshal_crawl.errors import BadInput, unexpected
from marshal_crawl.feeds import RowFeeds
from marshal_crawl.middlewares import response_for
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.tables import Row
from marshal_crawl.project import options_from
from marshal_crawl.spiders.base import RowSpider, SpiderRun

if TYPE_CHECKING:
    from marshal_crawl.themes.crawl import ThemeCrawl


class ThemeRun(SpiderRun):
    """Runs the crawl that the runner gives, or else the one that the arguments describe."""

    crawl: "ThemeCrawl"

    async def work(self, feeds: RowFeeds | None) -> None:
        from marshal_crawl.export.listing import require_fitted
        from marshal_crawl.store.themes.records import records_in_order
        from marshal_crawl.themes.crawl import crawl_from

        defaults, store = options_from(self.settings), self.settings["MARSHAL_STORE"]
        crawl = self.crawl = self.given or crawl_from(self.arguments, defaults, store)
        self.outcome = crawl.outcome
        if self.is_extended:
            self.use_one_worker(crawl)
            crawl.edit_records = self.edit_records
        if feeds:
            await feeds.open_files()
        await crawl.run()
        if feeds and self.outcome.has_output:
            require_fitted(crawl.db, crawl.theme.name)
            await feeds.export(records_in_order(crawl.db, crawl.theme.name))

    async def release(self) -> None:
        if hasattr(self, "crawl"):
            self.crawl.db.close()
            await self.crawl.network.close()

    async def edit_records(
        self, answer: FetchResult | None, url: str, rows: list[Row]
    ) -> list[Row]:
        """Return what the user's spider middlewares and pipelines leave of a page's records."""
        from itemadapter import ItemAdapter

        from marshal_crawl.items import plain_json

        items = [row | {"Url": url} for row in rows]
        request = Request(url, lambda *_, **__: items)
        response = response_for(answer, request) if answer else Response(url, request=request)
        scraped = await self.scrape(response, request)
        if scraped.error:
            raise unexpected(scraped.error)
        if scraped.requests:
            raise BadInput("A theme takes no requests from a middleware. Give it `clues`.")
        kept = [ItemAdapter(item).asdict() for item in scraped.items]
        names = [each.name for each in self.crawl.theme.extraction.fields]
        for name in {name for row in kept for name in row} - {*names, "Url"}:
            advice = f"A pipeline's key {name} is not stored; give the theme a field of that name."
            self.outcome.advice[f"key {name}"] = advice
        return [orjson.loads(plain_json({name: row.get(name) for name in names})) for row in kept]


class ThemeSpider(RowSpider):
    """Crawls the clues that are due. Its feed gets all the theme's records."""

    name = "theme"
    run_class = ThemeRun
