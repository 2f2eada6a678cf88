"""With credentials, a link may do harm. This marks those whose anchors say so."""

from typing import Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from marshal_crawl.harvest.page_item import PageItem
from marshal_crawl.pipelines.base import HarvestPipeline


class UnsafeLinksPipeline(HarvestPipeline):
    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        pipeline = super().from_crawler(crawler)
        if pipeline.harvest.job.account is None:
            raise NotConfigured
        return pipeline

    def process_item(self, item: PageItem) -> PageItem:
        # Only now, so that a plain harvest does not load a second parser.
        from marshal_crawl.extract.unsafe_links import mark_unsafe

        if item.html and item.page.links:
            item.page.links = mark_unsafe(item.html, item.page.links)
        return item
