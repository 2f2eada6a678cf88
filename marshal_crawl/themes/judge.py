"""Judge a theme's round by its evidence, and hold or release it."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import cache

import orjson

from marshal_crawl.crawl.pace import Pace
from marshal_crawl.model.limits import limits
from marshal_crawl.model.outcome import State
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.clues import Finding
from marshal_crawl.model.themes.holds import Evidence, HoldReason, objection_to
from marshal_crawl.model.themes.records import KeyConflict, keyed, page_identity
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes import holds, release, staging
from marshal_crawl.store.themes.clues import clue_by_id, clue_errors, due_clues
from marshal_crawl.store.themes.staging import Stage, Staged
from marshal_crawl.store.themes.themes import log_crawl
from marshal_crawl.themes.extracted_page import PageFailed
from marshal_crawl.themes.pages import Pages
from marshal_crawl.themes.tally import ThemeOutcome

# A list that fails more often in a row no longer keeps the others' records from going.
_PATIENCE = 3


class Judge:
    def __init__(self, db: Database, theme: Theme) -> None:
        self._db = db
        self._theme = theme
        self.standing = holds.standing_of(db, theme.name)
        self.evidence = Evidence([field.name for field in theme.extraction.fields])
        # For each whole walk that missed records, their keys; and which of them turned pages.
        self.absent: dict[int, set[str]] = {}
        self.paged: set[int] = set()
        # Whether a clue that a record might have moved to went wrong.
        self.has_gap = False
        self.has_failure = False

    def hear(self, some: Sequence[Staged]) -> None:
        for each in some:
            self._count_pages(each)
            self._count_records(each)
        if self._theme.extraction.each is None and self._theme.watched:
            self._find_converging([each for each in some if each.is_known and each.shown_before])

    def objection(self, *, is_wary: bool = False) -> HoldReason | None:
        """While a round is held, a narrow one must not slip the same fault through."""
        if not self.standing.has_baseline:
            return None
        rules, evidence = self._theme.hold, self.evidence
        if is_wary or self.standing.hold_reason:
            rules = replace(rules, least=1)
        good = cache(lambda: holds.good_evidence(self._db, self._theme.name, evidence.fields))
        return objection_to(evidence, rules, good, self.standing.waived)

    def still_waived(self) -> list[str]:
        """A field that is filled again is guarded again."""
        seen = self.evidence
        is_telling = seen.records >= self._theme.hold.least
        return [
            name
            for name in self.standing.waived
            if not (is_telling and seen.is_nearly_always_filled(name))
        ]

    def _count_pages(self, each: Staged) -> None:
        evidence, walk = self.evidence, each.walk
        fitting = sum(page.fits for page in each.pages)
        is_misfit = walk.finding == Finding.MISFIT
        evidence.fitting_pages += fitting
        evidence.misfit_pages += is_misfit and (each.is_known or not walk.failures)
        if each.is_known:
            evidence.known_pages += fitting + is_misfit
            evidence.lapsed_pages += is_misfit
        self.has_failure |= walk.finding == Finding.FAILED
        if walk.finding in (Finding.MISFIT, Finding.FAILED) and each.is_known:
            self.has_gap |= walk.failures < _PATIENCE

    def _count_records(self, each: Staged) -> None:
        evidence, walk = self.evidence, each.walk
        for page in each.pages:
            for record in page.records.values():
                evidence.note_record(record)
        if walk.finding != Finding.WHOLE:
            return
        if absent := each.absent:
            self.absent[walk.clue_id] = absent
            if len(each.pages) > 1:
                self.paged.add(walk.clue_id)
        # With no key at all, `empty` has vouched for the list.
        if keys := each.keys:
            evidence.listed_before += len(each.shown_before)
            evidence.listed_now += len(keys)

    def _find_converging(self, some: Sequence[Staged]) -> None:
        single = [each for each in some if len(each.pages) == len(each.shown_before) == 1]
        keys = [key for each in single for key in each.shown_before]
        before = dict(holds.records_in_force(self._db, self._theme.name, keys))
        for each in single:
            [key] = each.shown_before
            for record in each.pages[0].records.values():
                old, new = self._gist(before.get(key, {})), self._gist(record)
                if old != new:
                    self.evidence.converging[new].add(old)

    def _gist(self, record: Row) -> int:
        return hash(orjson.dumps([record.get(name) for name in self._theme.watched]))


class RoundSettler:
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
        if release.is_under_way(db, name):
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
        for counts in release.release(self._db, self._name, crawl_id):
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
