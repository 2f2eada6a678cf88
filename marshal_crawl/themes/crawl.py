"""Run one crawl of a theme from start to end, or take a share in another process's."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from marshal_crawl.download.network import Network
from marshal_crawl.errors import BadInput, MarshalError, StoreError
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.names import fold
from marshal_crawl.model.outcome import State
from marshal_crawl.model.themes.crawl_step import CrawlStep
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.store.db.connect import locate_store, open_store
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes import clues, themes
from marshal_crawl.store.themes.clues import add_typed_clues, set_start_clues
from marshal_crawl.store.themes.page_writer import PageWriter
from marshal_crawl.store.workers.workers import reports_to
from marshal_crawl.themes.batch import Batch
from marshal_crawl.themes.clue_urls import clue_url
from marshal_crawl.themes.judge import RoundSettler
from marshal_crawl.themes.loader import FOLDER, load_step
from marshal_crawl.themes.pace import Pace
from marshal_crawl.themes.pages import Pages
from marshal_crawl.themes.queue import ClueQueue, SharedQueue, assignment_for
from marshal_crawl.themes.tally import CrawlStats, ThemeOutcome
from marshal_crawl.themes.theme_file import unpacked_theme
from marshal_crawl.themes.walker import ClueWalker
from marshal_crawl.workers.leader import lead_workers
from marshal_crawl.workers.member import POLL_SECONDS, Member

logger = logging.getLogger(__name__)
_OWN_ARGUMENTS = ("theme", "themes", "url")


class ThemeCrawl:
    """Crawls of one theme take turns, across processes too. Cancelling one loses nothing."""

    def __init__(self, theme: Theme, step: CrawlStep, db: Database, network: Network) -> None:
        self.theme = theme
        self.db = db
        self.network = network
        self._step = step
        self._tally = CrawlStats(theme.name)
        self.outcome = self._tally.outcome
        self._pages = Pages(theme, step, network, db)
        self._pace = Pace(step, self._pages.options)
        self._settler = RoundSettler(db, theme, self._pages, self._pace, self.outcome)
        self._changed = asyncio.Event()

    @property
    def seconds_without_progress(self) -> float:
        """Beyond the crawl's own waits and timeouts."""
        return self._pace.seconds_without_progress

    async def run(self) -> ThemeOutcome:
        lock = themes.theme_lock(self.db, self.theme.name)
        try:
            if not lock.try_acquire():
                logger.info("Theme %s is being crawled; waiting for that to end.", self.theme.name)
                with self._pace.waiting():
                    await lock.acquire()
            await self._settler.take_over()
            if (crawl_id := self._begin()) is not None:
                try:
                    await self._crawl(crawl_id)
                    await self._settler.settle(crawl_id)
                finally:
                    await self._pages.close()
            self._tally.conclude()
            self._settler.conclude()
        except MarshalError as error:
            self.outcome.fail(error)
        finally:
            if self.outcome.state is State.RUNNING:
                self.outcome.state = State.INTERRUPTED
            with suppress(StoreError):
                if self.outcome.run_id is not None:
                    themes.end_crawl(self.db, self.outcome.run_id, self.outcome.state)
            lock.release()
        return self.outcome

    async def help(self, crawl_id: int, member: Member) -> None:
        """In place of `run`: a share in a crawl that another process has begun, and will settle."""
        try:
            await self._walk_clues(crawl_id, member)
        finally:
            await self._pages.close()

    def _begin(self) -> int | None:
        db, name = self.db, self.theme.name
        with db.transaction():
            has_changed = themes.save_theme(db, self.theme)
            set_start_clues(db, name, self.theme.start)
            clues.wake_failed(db, name, regardless=has_changed)
            if self._step.renew:
                clues.wake_extracted(db, name, self._step.period)
            if self._settler.begin(has_changed) or clues.due_clues(db, name, -1, None, 1):
                self.outcome.run_id = themes.begin_crawl(db, self.theme)
            else:
                self.outcome.message = "No clue is due."
        return self.outcome.run_id

    async def _crawl(self, crawl_id: int) -> None:
        options = self._pages.options
        # Idle times and max_pages both take pages one by one.
        if options.workers == 1 or self._step.idle or options.max_pages:
            await self._walk_clues(crawl_id, None)
            return
        order = assignment_for(self.theme, self._step, crawl_id)
        async with lead_workers(self.db, self.network, order, self._pace.moved) as member:
            await self._walk_clues(crawl_id, member)
            for report in reports_to(self.db, member.id):
                self._tally.add(report)

    async def _walk_clues(self, crawl_id: int, member: Member | None) -> None:
        writer = PageWriter(self.db, self.theme, crawl_id, self._step.update_clue)
        batch = Batch(self.db, writer, self._tally, self._changed.set, member)
        walker = ClueWalker(
            self.db, self.theme, self._step, self._pages, batch, self._tally, self._pace
        )
        least = self._pages.options.connections_per_host
        queue = (
            SharedQueue(self.db, self._step, crawl_id, member, least)
            if member
            else ClueQueue(self.db, self.theme.name, crawl_id, self._step.width)
        )
        walks: set[asyncio.Task[None]] = set()
        try:
            await self._walk_all(queue, walker, walks)
        finally:
            for walk in walks:
                walk.cancel()
            try:
                batch.commit()
            finally:
                await asyncio.gather(*walks, return_exceptions=True)

    async def _walk_all(
        self, queue: ClueQueue | SharedQueue, walker: ClueWalker, walks: set[asyncio.Task[None]]
    ) -> None:
        batch = walker.batch
        at_once = 1 if self._step.idle else self._pages.options.max_concurrent_connections
        while True:
            self._changed.clear()
            for ended in [walk for walk in walks if walk.done()]:
                walks.remove(ended)
                ended.result()
            if walker.has_enough:
                return
            while len(walks) < at_once and not self._tally.halt:
                if not (clue := queue.take(has_none=not walks and batch.seconds_to_commit is None)):
                    break
                walks.add(walk := asyncio.create_task(walker.walk(clue)))
                walk.add_done_callback(lambda _: self._changed.set())
            seconds = batch.seconds_to_commit
            if seconds is None and not walks:
                if self._tally.halt or not queue.may_have_more():
                    return
                await asyncio.sleep(POLL_SECONDS)
            elif seconds == 0 or not walks:
                batch.commit()
                # A theme may give clues to itself.
                queue.look_again()
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await self._changed.wait()


async def follow_crawl(
    details: dict[str, Any], db: Database, network: Network, member: Member
) -> None:
    crawl = ThemeCrawl(unpacked_theme(details["theme"]), CrawlStep(**details["step"]), db, network)
    await crawl.help(details["crawl"], member)


def crawl_from(arguments: Sequence[Pair], defaults: list[Pair], store: str | None) -> ThemeCrawl:
    own = {fold(name): value.strip() for name, value in arguments}
    if not own.get("theme"):
        raise BadInput("Name a theme: -a theme=NAME, for the file themes/NAME.toml.")
    folder = Path(own.get("themes", FOLDER))
    rest = [pair for pair in arguments if fold(pair[0]) not in _OWN_ARGUMENTS]
    theme, step = load_step(folder, own["theme"], rest, defaults)
    urls = [clue_url(value, "url") for name, value in arguments if fold(name) == "url"]
    db = open_store(locate_store(store, folder.parent))
    add_typed_clues(db, theme.name, urls, renew=True)
    return ThemeCrawl(theme, step, db, Network())
