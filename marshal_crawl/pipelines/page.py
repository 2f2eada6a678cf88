"""The last pipeline, for Page and Page-Header, which every harvest stores."""

from functools import cached_property
from typing import TYPE_CHECKING

from marshal_crawl.errors import MarshalError
from marshal_crawl.harvest.reading import PageItem
from marshal_crawl.model.tables import IMAGE, LINK, SCRIPT
from marshal_crawl.pipelines.base import HarvestPipeline

if TYPE_CHECKING:
    from marshal_crawl.harvest.dependencies import DependencyFetcher


class PagePipeline(HarvestPipeline):
    @cached_property
    def _dependencies(self) -> "DependencyFetcher | None":
        """With all three tables of assets, all else that a replay needs is kept too."""
        if set(self.harvest.job.asset_tables) != {IMAGE, LINK, SCRIPT}:
            return None
        from marshal_crawl.harvest.dependencies import DependencyFetcher

        return DependencyFetcher(self.harvest.assets)

    async def process_item(self, item: PageItem) -> PageItem:
        html = None if item.page.skip else item.html
        wanted = self._dependencies and html and self._dependencies.of_page(html)
        # The source may be large, and the assets slow.
        item.html = html = None
        try:
            if item.asset_urls:
                await self.harvest.assets.fetch(item.asset_urls)
            if self._dependencies and wanted:
                await self._dependencies.fetch(wanted)
        except MarshalError as error:
            self.harvest.fail(error)
        self.harvest.keep(item.page)
        return item
