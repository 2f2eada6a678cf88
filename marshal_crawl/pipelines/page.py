"""The last pipeline, for Page and Page-Header, which every harvest stores."""

from marshal_crawl.harvest.reading import PageItem
from marshal_crawl.pipelines.base import HarvestPipeline


class PagePipeline(HarvestPipeline):
    async def process_item(self, item: PageItem) -> PageItem:
        # The source may be large, and the assets slow.
        item.html = None
        if item.asset_urls:
            await self.harvest.assets.fetch(item.asset_urls)
        self.harvest.keep(item.page)
        return item
