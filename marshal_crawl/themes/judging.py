"""Gathering the evidence on a theme's unjudged walks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import orjson

from marshal_crawl.model.findings import Finding
from marshal_crawl.model.holding import Evidence, Objection, objection_to
from marshal_crawl.model.tables import Row
from marshal_crawl.model.theme import Theme
from marshal_crawl.store import holds
from marshal_crawl.store.database import Database
from marshal_crawl.store.staging import Staged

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

    def objection(self, *, is_wary: bool = False) -> Objection | None:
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
