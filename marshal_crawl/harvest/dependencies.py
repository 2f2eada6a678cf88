"""Fetch all that a replay of a page needs, down through its style sheets."""

import asyncio

from marshal_crawl.download.cache import SharedResults
from marshal_crawl.extract.dependencies import Dependencies, of_page, of_sheet
from marshal_crawl.extract.text import Text
from marshal_crawl.harvest.assets import Assets
from marshal_crawl.model.limits import limit_exceeded, limits

_FOR_THE_RUN = float("inf")


class DependencyFetcher:
    of_page = staticmethod(of_page)

    def __init__(self, assets: Assets) -> None:
        self._assets = assets
        self._sheets = SharedResults[list[str]](lambda _: _FOR_THE_RUN)

    async def fetch(self, wanted: Dependencies) -> None:
        await self._assets.fetch(wanted.files)
        met: set[str] = set()
        sheets = set(wanted.sheets)
        while sheets:
            met |= sheets
            if len(met) > limits().style_sheets:
                self._assets.shortfall = limit_exceeded(
                    "style_sheets", "A page has too many style sheets"
                )
                return
            imports = await asyncio.gather(*map(self._imports_of, sheets))
            sheets = {url for urls in imports for url in urls} - met

    async def _imports_of(self, url: str) -> list[str]:
        return await self._sheets.get(url, lambda: self._fetch_sheet(url))

    async def _fetch_sheet(self, url: str) -> list[str]:
        await self._assets.fetch([url])
        answer = self._assets.answer_of(url)
        if answer is None or answer.body is None or not answer.is_success:
            return []
        css = Text(answer.body.read(), answer.charset or "utf-8", answer.url).utf8.decode()
        found = of_sheet(css, answer.url)
        await self._assets.fetch(found.files)
        return found.sheets
