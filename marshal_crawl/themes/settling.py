"""The two ends of a theme's crawl: what earlier ones left, and holding or releasing this one."""

import asyncio
from contextlib import aclosing

from marshal_crawl.model.limits import limits
from marshal_crawl.model.outcome import State
from marshal_crawl.model.records import KeyConflict, keyed, page_identity
from marshal_crawl.model.theme import Theme
from marshal_crawl.store import holds, releasing, staging
from marshal_crawl.store.clues import clue_by_id, clue_errors
from marshal_crawl.store.database import Database
from marshal_crawl.store.due import due_clues
from marshal_crawl.store.staging import Stage
from marshal_crawl.store.themes import log_crawl
from marshal_crawl.themes.judging import Judge
from marshal_crawl.themes.pace import Pace
from marshal_crawl.themes.pages import Pages
from marshal_crawl.themes.shown import PageFailed
from marshal_crawl.themes.tally import ThemeOutcome


class Settler:
    """For the holder of the theme's lock."""

    def __init__(
        self, db: Database, theme: Theme, pages: Pages, pace: Pace, outcome: ThemeOutcome
    ) -> None:
        self._db = db
        self._theme = theme
        self._name = theme.name
        self._pages = pages
        self._pace = pace
        self._outcome = outcome

    async def take_over(self) -> None:
        """Before the crawl. A bad part of a killed round must not hide among good pages."""
        db, name = self._db, self._name
        if releasing.is_under_way(db, name):
            with db.transaction():
                crawl_id = log_crawl(db, name)
            await self._release(crawl_id)
        if (await self._judged()).objection(is_wary=True):
            with db.transaction():
                staging.set_aside(db, name)

    def begin(self, has_changed: bool) -> bool:
        """In the crawl's first transaction. Returns whether earlier walks wait to be judged."""
        holds.open_round(self._db, self._name)
        if has_changed:
            staging.set_aside(self._db, self._name)
        return staging.has_staged(self._db, self._name, Stage.UNJUDGED)

    async def settle(self, crawl_id: int) -> None:
        """Once every walk has been committed."""
        db, name = self._db, self._name
        judge = await self._judged()
        objection = judge.objection()
        doubted = [] if objection else await self._doubted(judge, crawl_id)
        with db.transaction():
            if objection:
                staging.set_aside(db, name)
                holds.place_hold(db, name, objection)
            else:
                staging.doubt_walks(db, doubted)
                staging.move(db, name, Stage.UNJUDGED, Stage.RELEASED)
                # A round that could read nothing is no sign of recovery.
                is_left = judge.has_failure or staging.has_staged(db, name, Stage.SET_ASIDE)
                if judge.evidence.fitting_pages or not is_left:
                    staging.drop_stage(db, name, Stage.SET_ASIDE)
                    holds.clear_hold(db, name, judge.still_waived())
        await self._release(crawl_id)

    def conclude(self) -> None:
        """After the outcome has its state."""
        with self._db.transaction():
            holds.close_round(self._db, self._name)
        if reason := holds.standing_of(self._db, self._name).hold_reason:
            outcome = self._outcome
            cause = f" {outcome.message}" if outcome.errors and outcome.message else ""
            outcome.state = State.FAILED
            outcome.message = (
                f"The round is held, and the last good records stay: {reason}.{cause} Repair the "
                f"theme and run `theme replay {self._name}`, or run `theme accept {self._name}`."
            )
        elif self._outcome.has_output and not holds.has_fitted(self._db, self._name):
            self._refuse_emptiness()

    def _refuse_emptiness(self) -> None:
        """Also while the clues pause, or the next round would send the empty result on."""
        for url, _, error in clue_errors(self._db, self._name, 1):
            self._outcome.state = State.FAILED
            self._outcome.message = (
                f"No page has fitted the theme {self._name} yet. {url}: {error.rstrip('.')}. "
                f"`theme try {self._name} URL` shows what it finds on a page."
            )

    async def _judged(self) -> Judge:
        judge = Judge(self._db, self._theme)
        for some in staging.read_staged(self._db, self._name, Stage.UNJUDGED):
            judge.hear(some)
            await self._breathe()
        return judge

    async def _release(self, crawl_id: int) -> None:
        for counts in releasing.release(self._db, self._name, crawl_id):
            self._outcome.add(counts)
            await self._breathe()

    async def _breathe(self) -> None:
        self._pace.moved()
        await asyncio.sleep(0)

    async def _doubted(self, judge: Judge, crawl_id: int) -> list[int]:
        """The whole walks that do not prove what they missed to be gone."""
        if not judge.absent:
            return []
        can_move = bool(self._theme.key or self._theme.extraction.each)
        if can_move and (judge.has_gap or due_clues(self._db, self._name, crawl_id, None, 1)):
            return list(judge.absent)
        return [n for n in judge.paged if not await self._is_still_without(n, judge.absent[n])]

    async def _is_still_without(self, clue_id: int, keys: set[str]) -> bool:
        """An item that leaves a list during a walk pulls another onto a page already read."""
        seen: set[frozenset[str]] = set()
        try:
            async with aclosing(self._pages.of(clue_by_id(self._db, clue_id))) as pages:
                async for shown in pages:
                    identity = page_identity(shown.url, len(seen), shown.by_click)
                    found = frozenset(keyed(self._theme, shown.found.records, identity))
                    if shown.found.misfit or shown.error or found & keys:
                        return False
                    if found in seen:
                        break
                    seen.add(found)
                    if len(seen) >= limits().clue_pages:
                        return False
                    await self._pace.after_page()
        except (PageFailed, KeyConflict):
            return False
        return True
