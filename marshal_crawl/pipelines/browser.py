"""The pipeline that renders a page, before those that read its elements."""

from typing import Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from marshal_crawl.errors import MarshalError
from marshal_crawl.harvest.page_item import PageItem
from marshal_crawl.pipelines.base import HarvestPipeline


class BrowserPipeline(HarvestPipeline):
    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        pipeline = super().from_crawler(crawler)
        if not pipeline.harvest.job.needs_browser:
            raise NotConfigured
        return pipeline

    async def process_item(self, item: PageItem) -> PageItem:
        assert self.harvest.rendering is not None
        try:
            await self.harvest.rendering.apply(item)
        except MarshalError as error:
            self.harvest.fail(error)
        kept, run_id = self.harvest.rendered, self.harvest.outcome.run_id
        if kept and run_id and item.html and item.page.rendered:
            kept.keep(run_id, item.page.queued.url, item.html)
        return item
