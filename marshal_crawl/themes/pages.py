"""Fetch the pages of a clue one after another, plainly or in the browser."""

import logging
import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from marshal_crawl.crawl.fetcher import Fetcher, HostHealth
from marshal_crawl.download.addresses import Reach
from marshal_crawl.download.network import Network
from marshal_crawl.download.session import Session
from marshal_crawl.download.visit import CURRENT, Visit
from marshal_crawl.errors import MarshalError, needing_extra
from marshal_crawl.extract.extractor import Extractor
from marshal_crawl.extract.next_page import is_past_the_end, next_in_header
from marshal_crawl.extract.text import is_html
from marshal_crawl.model.accounts import account_of, fingerprint
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.limits import limits
from marshal_crawl.model.options import Options
from marshal_crawl.model.site import Site
from marshal_crawl.model.themes.clues import Clue
from marshal_crawl.model.themes.crawl_step import CrawlStep
from marshal_crawl.model.themes.theme import Selector, Theme
from marshal_crawl.model.urls import keep_parameters, key_of
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.refusals import StoredRefusals
from marshal_crawl.store.themes.page_writer import KEPT_HEADERS, stored_headers
from marshal_crawl.themes.extracted_page import (
    ExtractedPage,
    PageFailed,
    read_answer,
    refuse_unsafe,
    require_success,
)

if TYPE_CHECKING:
    from marshal_crawl.themes.browser import Renderer

logger = logging.getLogger(__name__)
_MOST_SESSIONS = 256
# Without any of these, a browser would show the very same tree.
_ACTIVE = re.compile(rb"<script|\son[a-z]+\s*=|http-equiv\s*=\s*.?refresh", re.IGNORECASE)


def followed(options: Options, url: str) -> str:
    return url if options.keys is None else keep_parameters(url, options.keys)


def is_short_enough(url: str) -> bool:
    return len(url) <= limits().url_bytes


def keys_for(theme: Theme, answers: list[FetchResult]) -> list[tuple[int, FetchResult]]:
    """Return the answers that a later crawl can revalidate, each with its key."""
    return [
        (_key(theme, answer.url), answer)
        for answer in answers
        if answer.status == 200 and answer.stored_as is None and answer.conditions
    ]


def _key(theme: Theme, url: str) -> int:
    options = theme.options
    variant = (account_of(options), fingerprint(tuple(options.headers)) if options.headers else "")
    return key_of(f"{theme.name} {variant} {options.user_agent} {url}")


class ThemeFetcher(Fetcher):
    """Revalidate what a theme has stored. It is extracted again, since the theme may differ."""

    def __init__(self, db: Database, theme: Theme, session: Session, health: HostHealth) -> None:
        super().__init__(session, health)
        self._db = db
        self._theme = theme

    def _stored(self, url: str) -> tuple[FetchResult, Callable[[], None]] | None:
        key = _key(self._theme, url)
        if not (stored := stored_headers(self._db, key)):
            return None
        answer = FetchResult(url, 200, "OK", headers=stored[0], stored_as=key)

        def load() -> None:
            answer.body = Body(read_body(self._db, stored[1]))

        return answer, load

    def _keeps_header(self, lower_case_name: str) -> bool:
        return lower_case_name in KEPT_HEADERS


class Pages:
    """Give the pages of a theme's clues. Its owner must `close` it."""

    def __init__(
        self,
        theme: Theme,
        step: CrawlStep,
        network: Network,
        db: Database | None = None,
        reach: Reach | None = None,
    ) -> None:
        """Prepare to fetch.

        With a store, it revalidates, and remembers refusals. `reach` bounds a remote caller.
        """
        refusals = StoredRefusals(db) if db else None
        self.health = HostHealth()
        self._db = db
        if theme.options.javascript and step.allow_javascript is None:
            step = replace(step, allow_javascript=True)
        self.options = options = step.applied_to(theme.options)
        self._theme = theme
        self._step = step
        self._extractor = Extractor(theme.extraction)
        self._renderer: Renderer | None = None
        self._may_render = step.allow_javascript is None
        scrolls = step.scroll_more_pages > 0 and self._may_render
        self._must_render = bool(step.allow_javascript or scrolls or theme.extraction.next_click)
        self.session_for = lru_cache(_MOST_SESSIONS)(
            lambda home: Session(network, Site(home, options.domains), options, reach, refusals)
        )

    async def of(self, clue: Clue) -> AsyncGenerator[ExtractedPage]:
        """Yield a clue's pages, each fetched only when asked for, or raise `PageFailed`."""
        session = self.session_for(clue.home)
        own_site = Site(clue.url)
        # Each clue has a task of its own, with which its visit ends.
        CURRENT.set(visit := Visit(clue.url, is_start=clue.url in self._theme.start))

        def is_in_scope(url: str) -> bool:
            return own_site.is_home(url) or session.site.includes(url)

        # The browser and paging by a header need all headers, and the store keeps few.
        paging = self._theme.extraction.next_page or Selector()
        fetcher = self.fetcher(session, revalidates=not (self._must_render or paging.header))
        url: str | None = clue.url
        visited: set[str] = set()
        while url is not None and url not in visited:
            if not is_in_scope(url):
                raise PageFailed(f"The next page, {url}, is off the site. `domains` allows it")
            if not (clue.is_start and url == clue.url):
                refuse_unsafe(session, url)
            answer = await fetcher.page(address := url.partition("#")[0], is_in_scope)
            if answer.status == 429 and visited and self.options.retries:
                # A later page cannot be put off: its list would start again, into the same limit.
                answer = await fetcher.page(address, is_in_scope)
            if visited and is_past_the_end(paging, answer):
                return
            visited |= {url, answer.url}
            visit.stand_on(answer)
            if self._theme.extraction.next_click:
                require_success(answer)
                async with aclosing(self._browser().clicking(session, url, answer)) as pages:
                    async for shown in pages:
                        yield shown
                return
            shown = await self._read(session, url, answer)
            if paging.header:
                shown.found.next_page = next_in_header(paging, answer)
            yield shown
            url = shown.found.next_page and self.followed(shown.found.next_page)

    def fetcher(self, session: Session, *, revalidates: bool = True) -> Fetcher:
        if self._db and revalidates:
            return ThemeFetcher(self._db, self._theme, session, self.health)
        return Fetcher(session, self.health)

    def followed(self, url: str) -> str:
        return followed(self.options, url)

    async def close(self) -> None:
        renderer, self._renderer = self._renderer, None
        if renderer:
            await renderer.close()

    async def _read(self, session: Session, url: str, answer: FetchResult) -> ExtractedPage:
        data = require_success(answer).read()
        is_routed = "#" in url and self._may_render
        if (self._must_render or is_routed) and is_html(answer, data):
            return await self._browser().read(session, url, answer)
        shown = read_answer(self._extractor, url, answer)
        wants_browser = shown.found.misfit and self._may_render and is_html(answer, data)
        if wants_browser and _ACTIVE.search(shown.text.read()):
            try:
                return await self._browser().read(session, url, answer)
            except MarshalError as error:
                logger.warning("Pages that do not fit cannot be tried in the browser. %s", error)
                self._may_render = False
        return shown

    def _browser(self) -> "Renderer":
        if self._renderer is None:
            with needing_extra("browser"):
                from marshal_crawl.themes.browser import Renderer
            self._renderer = Renderer(self._theme, self._step, self._extractor)
        return self._renderer
