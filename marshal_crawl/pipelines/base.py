"""How a pipeline finds its harvest."""

from typing import Protocol, Self, cast

from scrapy.crawler import Crawler

from marshal_crawl.harvest.harvest import Harvest


class _Harvesting(Protocol):
    harvest: Harvest


class HarvestPipeline:
    def __init__(self, harvest: Harvest) -> None:
        self.harvest = harvest

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(cast(_Harvesting, crawler.spider).harvest)
