"""Prepare a page for the tables: apply the store rules, render it, and mark its unsafe links."""

import asyncio

from marshal_crawl.harvest.page_item import ParsedPage
from marshal_crawl.model.page import Page, Skip
from marshal_crawl.pipelines.tables import HarvestPipeline


class StoreRulesPipeline(HarvestPipeline):
    def is_needed(self) -> bool:
        return self.harvest.job.rules.selects_pages

    async def process_item(self, item: ParsedPage) -> ParsedPage:
        if item.page.skip is None and not await self._is_wanted(item.page):
            item.page.skip = Skip.STORE_RULES
        return item

    async def _is_wanted(self, page: Page) -> bool:
        rules = self.harvest.job.rules
        if not rules.stores_url(page.queued.url, page.answer.url):
            return False
        # What did not arrive may be wanted, so its row says why it is missing.
        if not rules.store_content or page.incomplete:
            return True
        if page.text is None:
            return False
        if rules.store_content.is_quick_on(page.text.size):
            return rules.store_content.found_in(page.text.read())
        return await asyncio.to_thread(rules.store_content.found_in, page.text.read())


class BrowserPipeline(HarvestPipeline):
    def is_needed(self) -> bool:
        return self.harvest.job.needs_browser

    async def process_item(self, item: ParsedPage) -> ParsedPage:
        assert self.harvest.rendering is not None
        await self.harvest.rendering.apply(item, self.harvest.assets)
        kept, run_id = self.harvest.rendered, self.harvest.outcome.run_id
        if kept and run_id and item.html and item.page.rendered:
            kept.keep(run_id, item.page.queued.url, item.html)
        return item


class UnsafeLinksPipeline(HarvestPipeline):
    def is_needed(self) -> bool:
        return self.harvest.job.account is not None

    def process_item(self, item: ParsedPage) -> ParsedPage:
        # Only now, so that a plain harvest does not load a second parser.
        from marshal_crawl.extract.unsafe_links import mark_unsafe

        if item.html and item.page.links:
            item.page.links = mark_unsafe(item.html, item.page.answer.url, item.page.links)
        return item
