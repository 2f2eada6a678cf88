"""What every spider of this project offers to the downloader, the feeds and the command."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.settings import BaseSettings

from marshal_crawl.model.connection import Pair
from marshal_crawl.model.outcome import Outcome


class RowSpider(Spider):
    outcome: Outcome

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.downloads: set[asyncio.Task[Response]] = set()

    @classmethod
    def prepare(cls, arguments: Sequence[Pair], settings: BaseSettings) -> dict[str, Any]:
        """The spider's keyword arguments for these `-a` values. Bad input is refused here."""
        raise NotImplementedError

    @property
    def column_names(self) -> list[str]:
        """For the heading of a feed with no rows."""
        return []

    async def start(self) -> AsyncIterator[Any]:
        """Requests go straight to the engine, which stays open for as long as this lasts."""
        await self.work()
        nothing: list[Request] = []
        for request in nothing:
            yield request

    async def work(self) -> None:
        raise NotImplementedError

    async def download(self, request: Request) -> Response:
        raise NotImplementedError

    def cancel_downloads(self) -> int:
        return sum(task.cancel() for task in self.downloads)
