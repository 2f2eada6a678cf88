"""Judge a theme's round by its evidence, and hold or release it."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from functools import cache, partial
from heapq import nsmallest

from marshal_crawl.crawl.judgement import Evidence, HoldReason, Lapse, reason_to_hold
from marshal_crawl.crawl.notices import NoticeFinder
from marshal_crawl.crawl.pace import Pace
from marshal_crawl.model.limits import limits
from marshal_crawl.model.outcome import State
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.clues import Finding
from marshal_crawl.model.themes.records import KeyConflict, keyed, page_identity
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes import holds, release, staging
from marshal_crawl.store.themes.clues import clue_by_id, clue_errors, due_clues
from marshal_crawl.store.themes.staging import Stage, Staged
from marshal_crawl.store.themes.themes import log_crawl
from marshal_crawl.store.themes.versions import PageRow
from marshal_crawl.themes.extracted_page import PageFailed
from marshal_crawl.themes.pages import Pages
from marshal_crawl.themes.tally import ThemeOutcome

# A list that fails more often in a row no longer keeps the others' records from going.
_PATIENCE = 3
_MOST_IN_A_NOTICE = 10
LAPSES: dict[str, Lapse] = {
    Finding.MISFIT: Lapse.MISFIT,
    Finding.REFUSED: Lapse.REFUSED,
    Finding.GONE: Lapse.NOT_FOUND,
}


class Judge:
    """Gathers the evidence of staged walks, a few pages at a time, for crawl/judgement.py."""

    def __init__(self, db: Database, theme: Theme) -> None:
        self._db = db
        self._theme = theme
        self._notices = NoticeFinder()
        self.standing = holds.standing_of(db, theme.name)
        self.evidence = Evidence([field.name for field in theme.extraction.fields])
        # The walks that missed records, and the keys that were missed by those which turned pages.
        self.absent: list[int] = []
        self.paged: dict[int, set[str]] = {}
        # Whether a clue that a record might have moved to went wrong.
        self.has_gap = False
        self.has_failure = False
        # The first clue that used to fit, and does not.
        self.lapsed_clue: int | None = None

    def hear(self, some: Sequence[Staged], batches: Iterable[Sequence[PageRow]]) -> None:
        """Count these walks, and their pages."""
        walks = {each.walk.clue_id: each for each in some}
        for pages in batches:
            for page in pages:
                self.evidence.fitting_pages += page.fits
                self.evidence.known_pages += page.fits and walks[page.clue_id].is_known
                for record in page.records.values():
                    self.evidence.note_record(record)
            add_changed(
                self._db, self._theme.name, self._theme.watched, self._notices, walks, pages
            )
        for each in some:
            self._count_ending(each)
            self._count_absences(each)

    def objection(self, *, is_wary: bool = False) -> HoldReason | None:
        """Return why what was heard must be held, if it must."""
        if not self.standing.has_baseline:
            return None
        evidence = self.evidence
        evidence.lapses[Lapse.NOTICE] = evidence.overwritten = len(self._notices.notice_pages())
        return reason_to_hold(
            evidence,
            self._theme.hold,
            is_wary=is_wary or bool(self.standing.hold_reason),
            in_force=cache(self._in_force),
            waived=self.standing.waived,
        )

    def still_waived(self) -> list[str]:
        """Return the fields accepted as empty, but for those that are filled again."""
        seen = self.evidence
        is_telling = seen.records >= self._theme.hold.least
        return [
            name
            for name in self.standing.waived
            if not (is_telling and seen.is_nearly_always_filled(name))
        ]

    def _in_force(self) -> Evidence:
        fitting, records = holds.sample_in_force(self._db, self._theme.name)
        good = Evidence(self.evidence.fields, fitting_pages=fitting)
        for record in records:
            good.note_record(record)
        return good

    def _count_ending(self, each: Staged) -> None:
        evidence, walk = self.evidence, each.walk
        if walk.finding == Finding.MISFIT:
            evidence.misfit_pages += each.is_known or not walk.failures
        self.has_failure |= walk.finding == Finding.FAILED
        if not each.is_known:
            return
        if lapse := LAPSES.get(walk.finding):
            evidence.known_pages += 1
            evidence.lapses[lapse] += 1
            self.lapsed_clue = self.lapsed_clue or walk.clue_id
        if walk.finding in (Finding.MISFIT, Finding.REFUSED, Finding.FAILED):
            self.has_gap |= walk.failures < _PATIENCE

    def _count_absences(self, each: Staged) -> None:
        if each.walk.finding != Finding.WHOLE:
            return
        if absent := each.absent:
            self.absent.append(each.walk.clue_id)
            if each.pages > 1:
                self.paged[each.walk.clue_id] = absent
        # With no key at all, `empty` has vouched for the list.
        if each.keys:
            self.evidence.listed_before += len(each.shown_before)
            self.evidence.listed_now += len(each.keys)


def add_changed(
    db: Database,
    theme: str,
    watched: Sequence[str],
    notices: NoticeFinder,
    walks: dict[int, Staged],
    pages: Sequence[PageRow],
) -> None:
    """Give the finder each clue whose first page has few enough records to be a notice."""
    few = [
        (page, nsmallest(_MOST_IN_A_NOTICE, walks[page.clue_id].shown_before))
        for page in pages
        if page.number == 0 and 0 < len(page.records) <= _MOST_IN_A_NOTICE
    ]
    in_force = dict(holds.records_in_force(db, theme, [key for _, keys in few for key in keys]))

    def text(records: Iterable[Row]) -> str:
        return "\n".join(str(record.get(name)) for record in records for name in watched)

    for page, keys in few:
        if walks[page.clue_id].is_known and (old := [in_force[k] for k in keys if k in in_force]):
            notices.add(page.clue_id, text(old), text(r for _, r in sorted(page.records.items())))


class RoundSettler:
    """Holds or releases a theme's round. Its caller has the theme's lock."""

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
        """Finish a killed release, and set aside a killed round's pages if they look bad."""
        db, name = self._db, self._name
        if release.is_under_way(db, name):
            await self._release(await db.write(partial(log_crawl, db, name)))
        if (await self._judged()).objection(is_wary=True):
            await db.write(partial(staging.set_aside, db, name))

    def begin(self, has_changed: bool) -> bool:
        """Open the round, and return whether earlier walks wait to be judged with it."""
        holds.open_round(self._db, self._name)
        if has_changed:
            staging.set_aside(self._db, self._name)
        return staging.has_staged(self._db, self._name, Stage.UNJUDGED)

    async def settle(self, crawl_id: int) -> None:
        """Judge the committed walks, and hold them or bring them into force."""
        judge = await self._judged()
        if objection := judge.objection():
            await self._db.write(partial(self._hold, objection, judge.lapsed_clue))
        else:
            await self._db.write(partial(self._pass, judge, await self._doubted(judge, crawl_id)))
            await self._release(crawl_id)

    def _hold(self, objection: HoldReason, lapsed_clue: int | None) -> None:
        db, reason = self._db, objection.reason
        if lapsed_clue:
            url, error = holds.clue_fault(db, lapsed_clue)
            reason += f". The first is {url}: {(error or '').rstrip('.')}"
        staging.set_aside(db, self._name)
        holds.place_hold(db, self._name, reason, objection.emptied)

    def _pass(self, judge: Judge, doubted: Sequence[int]) -> None:
        db, name = self._db, self._name
        staging.doubt_walks(db, doubted)
        staging.move(db, name, Stage.UNJUDGED, Stage.RELEASED)
        # A round that could read nothing is no sign of recovery.
        is_left = judge.has_failure or staging.has_staged(db, name, Stage.SET_ASIDE)
        if judge.evidence.fitting_pages or not is_left:
            staging.drop_stage(db, name, Stage.SET_ASIDE)
            holds.clear_hold(db, name, judge.still_waived())

    async def conclude(self) -> None:
        """Close the round, and fail its outcome if it is held or nothing has ever fitted."""
        await self._db.write(partial(holds.close_round, self._db, self._name))
        if reason := holds.standing_of(self._db, self._name).hold_reason:
            outcome = self._outcome
            outcome.state = State.HELD
            outcome.message = (
                f"The round is held, and the last good records stay: {reason}. The next good round "
                f"ends the hold. After a redesign, run `marshal-crawl theme repair {self._name}`, "
                f"or edit the theme and run `marshal-crawl theme replay {self._name}`. If the "
                f"round is right as it is, run `marshal-crawl theme accept {self._name}`."
            )
        elif self._outcome.has_output and not holds.has_fitted(self._db, self._name):
            self._refuse_emptiness()

    def _refuse_emptiness(self) -> None:
        """Fail a theme with no page yet, also while its clues pause, so that no step goes on."""
        for url, _, error in clue_errors(self._db, self._name, 1):
            self._outcome.state = State.FAILED
            self._outcome.message = (
                f"No page has fitted the theme {self._name} yet. {url}: {error.rstrip('.')}. "
                f"`theme try {self._name} URL` shows what it finds on a page."
            )

    async def _judged(self) -> Judge:
        judge = Judge(self._db, self._theme)
        for some in staging.read_staged(self._db, self._name, Stage.UNJUDGED):
            judge.hear(some, staging.pages_of(self._db, some))
            await self._breathe()
        return judge

    async def _release(self, crawl_id: int) -> None:
        db, name = self._db, self._name
        while release.is_under_way(db, name):
            self._outcome.add(await db.write(partial(release.release_some, db, name, crawl_id)))
            await self._breathe()

    async def _breathe(self) -> None:
        self._pace.moved()
        await asyncio.sleep(0)

    async def _doubted(self, judge: Judge, crawl_id: int) -> list[int]:
        """Return the whole walks that do not prove what they missed to be gone."""
        if not judge.absent:
            return []
        can_move = bool(self._theme.key or self._theme.extraction.each)
        if can_move and (judge.has_gap or due_clues(self._db, self._name, crawl_id, None, 1)):
            return judge.absent
        return [n for n, keys in judge.paged.items() if not await self._is_still_without(n, keys)]

    async def _is_still_without(self, clue_id: int, keys: set[str]) -> bool:
        """Walk a list again: an item that leaves it pulls another onto a page already read."""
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
