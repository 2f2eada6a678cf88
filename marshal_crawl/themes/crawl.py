"""Run one crawl of a theme from start to end, or take a share in another process's."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from marshal_crawl.crawl.pace import Pace
from marshal_crawl.download.addresses import Reach
from marshal_crawl.download.network import Network
from marshal_crawl.errors import BadInput, MarshalError, StoreError
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.names import fold
from marshal_crawl.model.outcome import State
from marshal_crawl.model.themes.crawl_step import CrawlStep
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.store.db.connect import locate_store, open_store
from marshal_crawl.store.db.database import Database, Lock, writing_to
from marshal_crawl.store.themes import clues, themes
from marshal_crawl.store.themes.clues import add_typed_clues, set_start_clues
from marshal_crawl.store.themes.page_writer import PageWriter
from marshal_crawl.store.workers.workers import reports_to
from marshal_crawl.themes.clue_urls import clue_url
from marshal_crawl.themes.held import summarize_hold
from marshal_crawl.themes.judge import RoundSettler
from marshal_crawl.themes.loader import FOLDER, load_step
from marshal_crawl.themes.pages import Pages
from marshal_crawl.themes.queue import ClueQueue
from marshal_crawl.themes.tally import CrawlStats, ThemeOutcome
from marshal_crawl.themes.theme_file import packed_theme, unpacked_theme
from marshal_crawl.themes.walker import ClueWalker, RecordEditor
from marshal_crawl.workers.assignment import CRAWL, Assignment, can_travel
from marshal_crawl.workers.leader import lead_workers
from marshal_crawl.workers.member import Member

logger = logging.getLogger(__name__)
_OWN_ARGUMENTS = ("theme", "themes", "url")


class ThemeCrawl:
    """Crawl a theme's due clues. Crawls of one theme take turns, and cancelling loses nothing."""

    def __init__(
        self,
        theme: Theme,
        step: CrawlStep,
        db: Database,
        network: Network,
        remote_reach: Reach | None = None,
    ) -> None:
        self.theme = theme
        self.db = db
        self.network = network
        self._step = step = step.scrolled_to_the_end() if theme.scrolls else step
        self._tally = CrawlStats(theme.name)
        self.outcome = self._tally.outcome
        self._pages = Pages(theme, step, network, db, remote_reach)
        options = self._pages.options
        self.workers = options.workers
        self.edit_records: RecordEditor | None = None
        loading = options.timeout * (options.retries + 1) + (options.delay or 0) / 1000
        scrolling = step.scroll_more_pages / step.scroll_window_ratio
        self._pace = Pace(step.idle, loading + step.lazy_cycle + scrolling)
        self._settler = RoundSettler(db, theme, self._pages, self._pace, self.outcome)

    @property
    def seconds_without_progress(self) -> float:
        """Return how long it has stood still, beyond its own waits and timeouts."""
        return self._pace.seconds_without_progress

    async def run(self) -> ThemeOutcome:
        lock = themes.theme_lock(self.db, self.theme.name)
        try:
            with writing_to(f"theme {self.theme.name}"):
                await self._run(lock)
        finally:
            lock.release()
        return self.outcome

    async def _run(self, lock: Lock) -> None:
        try:
            if not lock.try_acquire():
                logger.info("Theme %s is being crawled; waiting for that to end.", self.theme.name)
                with self._pace.waiting():
                    await lock.acquire()
            await self._settler.take_over()
            self.outcome.run_id = crawl_id = await self.db.write(self._begin)
            if crawl_id is None:
                self.outcome.message = "No clue is due."
            else:
                try:
                    await self._crawl(crawl_id)
                    await self._settler.settle(crawl_id)
                finally:
                    await self._pages.close()
            self._tally.conclude()
            await self._settler.conclude()
            if self.outcome.state is State.HELD:
                await summarize_hold(self.db, self.theme.name)
        except MarshalError as error:
            self.outcome.fail(error)
        finally:
            if self.outcome.state is State.RUNNING:
                self.outcome.state = State.INTERRUPTED
            with suppress(StoreError):
                if (crawl_id := self.outcome.run_id) is not None:
                    state = self.outcome.state
                    await self.db.write(partial(themes.end_crawl, self.db, crawl_id, state))

    async def help(self, crawl_id: int, member: Member) -> None:
        """Take a share in a crawl that another process has begun and will settle."""
        try:
            with writing_to(f"theme {self.theme.name}"):
                await self._walk_clues(crawl_id, member)
        finally:
            await self._pages.close()

    def _begin(self) -> int | None:
        """Wake the clues that are due, and return the new crawl's id if there is work."""
        db, name = self.db, self.theme.name
        has_changed = themes.save_theme(db, self.theme)
        set_start_clues(db, name, self.theme.start)
        clues.wake_failed(db, name, regardless=has_changed)
        if self._step.renew:
            clues.wake_extracted(db, name, self._step.period)
        if self._settler.begin(has_changed) or clues.due_clues(db, name, -1, None, 1):
            return themes.begin_crawl(db, self.theme)
        return None

    async def _crawl(self, crawl_id: int) -> None:
        options = self._pages.options
        # Idle times and max_pages both take pages one by one.
        if self.workers == 1 or self.edit_records or self._step.idle or options.max_pages:
            await self._walk_clues(crawl_id, None)
            return
        details = {"theme": packed_theme(self.theme), "step": asdict(self._step), "crawl": crawl_id}
        work = f"theme {self.theme.name}"
        order = Assignment(CRAWL, work, work, self.workers, details, can_travel(options))
        async with lead_workers(self.db, self.network, order, self._pace.moved) as member:
            await self._walk_clues(crawl_id, member)
            for report in reports_to(self.db, member.id):
                self._tally.add(report)

    async def _walk_clues(self, crawl_id: int, member: Member | None) -> None:
        db, step, pages = self.db, self._step, self._pages
        writer = PageWriter(db, self.theme, crawl_id, step.update_clue)
        queue = ClueQueue(db, step, pages.options, writer, self._tally, member)
        walker = ClueWalker(
            db, self.theme, step, pages, queue, self._tally, self._pace, self.edit_records
        )
        queue.visit, pages.health.samples = walker.visit, queue.queues.samples
        try:
            while not (walker.has_enough or queue.is_finished):
                await queue.step()
        finally:
            await queue.close()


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
