"""The pipelines of the tables that come from a page's elements."""

from typing import ClassVar, Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from marshal_crawl.harvest.page_item import PageItem, add_elements
from marshal_crawl.model.tables import AHREF, IMAGE, LINK, META, SCRIPT, Table
from marshal_crawl.pipelines.base import HarvestPipeline


class ElementPipeline(HarvestPipeline):
    table: ClassVar[Table]

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        pipeline = super().from_crawler(crawler)
        if cls.table not in pipeline.harvest.job.element_tables:
            raise NotConfigured
        return pipeline

    def process_item(self, item: PageItem) -> PageItem:
        if item.page.skip is None:
            job, table = self.harvest.job, self.table
            add_elements(item, table, job.element_tables, with_assets=table in job.asset_tables)
        return item


class AHrefPipeline(ElementPipeline):
    table = AHREF


class ImagePipeline(ElementPipeline):
    table = IMAGE


class LinkPipeline(ElementPipeline):
    table = LINK


class MetaPipeline(ElementPipeline):
    table = META


class ScriptPipeline(ElementPipeline):
    table = SCRIPT
