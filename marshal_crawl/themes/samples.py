"""Fetch the few pages that a theme is inferred from, under the rules of any theme's crawl."""

from contextlib import aclosing
from dataclasses import replace
from typing import Self

from marshal_crawl.download.addresses import Reach
from marshal_crawl.download.network import Network
from marshal_crawl.errors import RunFailed
from marshal_crawl.model.options import Options
from marshal_crawl.model.themes.clues import Clue
from marshal_crawl.model.themes.crawl_step import CrawlStep
from marshal_crawl.model.themes.theme import Extraction, Field, Selector, Theme
from marshal_crawl.model.url_secrets import home_of
from marshal_crawl.themes.extracted_page import ExtractedPage, PageFailed
from marshal_crawl.themes.infer.page import Page
from marshal_crawl.themes.pages import Pages

# Every web page fits this, so the browser is used only when it is asked for.
_ANY_PAGE = Extraction(fields=(Field("page", Selector("true()", is_xpath=True)),))


class Sampler:
    """Fetches pages as if they descended from the start URL. Use it with `async with`."""

    def __init__(
        self, start: str, options: Options, network: Network, reach: Reach | None = None
    ) -> None:
        self.start, self.options = start, options
        self._network, self._reach = network, reach
        self._readers: dict[tuple[Extraction, CrawlStep], Pages] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._readers:
            await self._readers.popitem()[1].close()

    async def page(self, url: str, step: CrawlStep | None = None) -> Page:
        """Return a page, from the browser if `step` or the options say so. Raises `RunFailed`."""
        return (await self.pages(url, _ANY_PAGE, step or CrawlStep(""), 1))[0]

    async def pages(
        self, url: str, extraction: Extraction, step: CrawlStep, most: int
    ) -> list[Page]:
        """Return the first pages of the walk that a theme with this extraction would make."""
        if (extraction, step) not in self._readers:
            theme = Theme("sample", extraction, options=replace(self.options, workers=1))
            self._readers[extraction, step] = Pages(theme, step, self._network, None, self._reach)
        clue = Clue(0, url, home_of(self.start), is_start=url == self.start)
        found = []
        try:
            async with aclosing(self._readers[extraction, step].of(clue)) as walk:
                async for each in walk:
                    found.append(_as_page(each, must_fit=extraction is _ANY_PAGE))
                    if len(found) == most:
                        break
        except PageFailed as error:
            raise RunFailed(f"{url}: {error}.") from None
        return found


def _as_page(page: ExtractedPage, *, must_fit: bool) -> Page:
    if problem := page.error or (must_fit and page.found.misfit):
        raise PageFailed(problem.rstrip("."))
    headers = page.answer.headers if page.answer else ()
    return Page(page.text.read(), page.real_url, page.encoding, headers)
