"""The pipeline of `documents`."""

from typing import Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from marshal_crawl.harvest.page_item import PageItem
from marshal_crawl.pipelines.base import HarvestPipeline


class DocumentsPipeline(HarvestPipeline):
    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        pipeline = super().from_crawler(crawler)
        if pipeline.harvest.documents is None:
            raise NotConfigured
        return pipeline

    def process_item(self, item: PageItem) -> PageItem:
        assert self.harvest.documents is not None
        self.harvest.documents.apply(item)
        return item
