"""Define an item pipeline for each table.

Page and Page-Header, which every harvest stores, come last.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from marshal_crawl.download.visit import visit_from, visiting
from marshal_crawl.harvest.harvest import Harvest
from marshal_crawl.harvest.page_item import ParsedPage, add_elements
from marshal_crawl.model.login_urls import is_sent_to_sign_in, path_of
from marshal_crawl.model.page import Page
from marshal_crawl.model.tables import AHREF, IMAGE, LINK, META, SCRIPT, Table

if TYPE_CHECKING:
    from marshal_crawl.harvest.dependencies import DependencyFetcher


class HarvestPipeline:
    """Adds its part to each page of a harvest, and removes itself if the job needs none."""

    def __init__(self, harvest: Harvest) -> None:
        self.harvest = harvest

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        spider: Any = crawler.spider
        pipeline = cls(spider.spider_run.harvest)
        if not pipeline.is_needed():
            raise NotConfigured
        return pipeline

    def is_needed(self) -> bool:
        return True


class ElementPipeline(HarvestPipeline):
    table: ClassVar[Table]

    def is_needed(self) -> bool:
        return self.table in self.harvest.job.element_tables

    def process_item(self, item: ParsedPage) -> ParsedPage:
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


class DocumentsPipeline(HarvestPipeline):
    def is_needed(self) -> bool:
        return self.harvest.documents is not None

    async def process_item(self, item: ParsedPage) -> ParsedPage:
        assert self.harvest.documents is not None
        await self.harvest.documents.apply(item)
        return item


class PagePipeline(HarvestPipeline):
    """Waits for a page's assets, and gives advice on a start page that leads nowhere."""

    @cached_property
    def _dependencies(self) -> "DependencyFetcher | None":
        """Return what fetches all else that a replay needs, with all three tables of assets."""
        if set(self.harvest.job.asset_tables) != {IMAGE, LINK, SCRIPT}:
            return None
        from marshal_crawl.harvest.dependencies import DependencyFetcher

        return DependencyFetcher(self.harvest.assets)

    def _point_to_sign_in(self, page: Page) -> None:
        options, url = self.harvest.job.options, page.answer.url
        if not (options.login or options.cookies) and is_sent_to_sign_in(page.queued.url, url):
            self.harvest.outcome.advice["login"] = (
                f"The start page leads to a sign-in page. Give login={path_of(url)} with a "
                "username and a password, or cookies."
            )

    def _point_to_javascript(self, item: ParsedPage) -> None:
        job, page = self.harvest.job, item.page
        is_dead_end = job.max_depth > 1 and page.answer.is_success and not page.links
        if not is_dead_end or job.options.javascript:
            return
        if item.html and b"<script" in item.html.utf8.lower():
            self.harvest.outcome.advice["javascript"] = (
                "The start page has scripts and no links. If they make its links, "
                "set javascript=true."
            )

    async def process_item(self, item: ParsedPage) -> ParsedPage:
        if item.page.queued.depth == 1:
            self._point_to_sign_in(item.page)
            self._point_to_javascript(item)
        html = None if item.page.skip else item.html
        wanted = self._dependencies and html and self._dependencies.of_page(html)
        # The source may be large, and the assets slow. A callback needs it only if it was rendered.
        item.html, html = item.html if item.page.rendered else None, None
        if not (item.asset_urls or wanted):
            return item
        with visiting(visit_from(item.page.answer)):
            await self.harvest.assets.fetch(item.asset_urls)
            if self._dependencies and wanted:
                await self._dependencies.fetch(wanted)
        return item
