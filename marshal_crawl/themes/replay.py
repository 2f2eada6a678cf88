"""Run a repaired theme over its stored pages, with no fetch."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from marshal_crawl.changes.records import changes_of_theme
from marshal_crawl.crawl.judgement import Evidence, HoldReason
from marshal_crawl.errors import BadInput, NotStored
from marshal_crawl.extract.extractor import Extractor
from marshal_crawl.model.body import Body
from marshal_crawl.model.rules import Rules
from marshal_crawl.model.spool import Spool
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.clues import Finding
from marshal_crawl.model.themes.records import KeyConflict, keyed, page_identity
from marshal_crawl.model.themes.theme import FieldType, Theme
from marshal_crawl.project import user_pipelines
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes import clues, holds, release, staging, themes
from marshal_crawl.store.themes import replay as stored_pages
from marshal_crawl.store.themes.records import last_cursor
from marshal_crawl.store.themes.replay import StoredPage
from marshal_crawl.store.themes.staging import Stage
from marshal_crawl.store.themes.versions import FoundClue, PageRow, put_in_force, retire
from marshal_crawl.themes.accept import undisturbed
from marshal_crawl.themes.extracted_page import read_text
from marshal_crawl.themes.judge import Judge
from marshal_crawl.themes.pages import followed, is_short_enough

_ROWS_AT_ONCE = 2000


class Reextractor:
    def __init__(self, db: Database, theme: Theme) -> None:
        self._db = db
        self._theme = theme
        self._extractor = Extractor(theme.extraction)
        self._rules = Rules(theme.options)
        # Why each clue that has such a page does not fit.
        self.misfits: dict[int, str] = {}
        # The clues with an attachment that was never downloaded.
        self.lacking_files: set[int] = set()

    def read(self, page: StoredPage) -> PageRow | None:
        """Extract a stored page again. Return None if it does not fit."""
        row, theme = page.row, self._theme
        text = Body(read_body(self._db, row.text))
        shown = read_text(self._extractor, row.url, row.real_url, text, row.encoding)
        problem = shown.found.misfit or shown.error
        identity = page_identity(row.url, row.number, theme.extraction.next_click is not None)
        try:
            records = {} if problem else keyed(theme, shown.found.records, identity)
        except KeyConflict as conflict:
            problem = str(conflict)
        if problem:
            self.misfits.setdefault(row.clue_id, f"{row.url}: {problem.rstrip('.')}")
            return None
        records = {key: dict(record) for key, record in records.items()}
        self._attach_files(row, records.values())
        clues = [(name, followed(theme.options, url)) for name, url in shown.found.clues]
        wanted = [
            FoundClue(name, url, page.home, False)
            for name, url in clues
            if self._rules.follows(url) and is_short_enough(url)
        ]
        return row._replace(fits=1, clues=wanted, records=records)

    def _attach_files(self, page: PageRow, records: Iterable[Row]) -> None:
        fields = [each for each in self._theme.extraction.fields if each.type is FieldType.FILE]
        if not fields:
            return
        values = (value for record in page.records.values() for value in record.values())
        stored = {f["url"]: f for value in values for f in _listed(value) if isinstance(f, dict)}
        for record in records:
            for each in fields:
                urls = _listed(record[each.name])
                found = [stored[url] for url in urls if url in stored]
                record[each.name] = found if each.many else next(iter(found), None)
                if len(found) < len(urls):
                    self.lacking_files.add(page.clue_id)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


@dataclass
class Replayed:
    pages: int = 0
    # Why each clue that has such a page does not fit.
    misfits: list[str] = field(default_factory=list)
    changes: Spool[Row] = field(default_factory=Spool)
    counts: Counter[str] = field(default_factory=Counter)
    objection: HoldReason | None = None
    is_applied: bool = False


class _Undo(Exception):
    pass


def replay(db: Database, theme: Theme, *, dry_run: bool = False, force: bool = False) -> Replayed:
    """Extract the stored pages again.

    While a round is held, its pages alone are read: the others are of the old design.
    """
    themes.stored_theme(db, theme.name)
    if user_pipelines() and not dry_run:
        raise BadInput("A replay would undo the work of your ITEM_PIPELINES. Crawl again instead.")
    with undisturbed(db, theme.name):
        if release.is_under_way(db, theme.name):
            with db.transaction():
                crawl_id = themes.log_crawl(db, theme.name)
            list(release.release(db, theme.name, crawl_id))
        work = _Replay(db, theme)
        work.read()
        result = work.result
        # Applying it and taking it back shows exactly what would change.
        with suppress(_Undo), db.transaction():
            work.apply()
            if dry_run or (result.objection and not force):
                raise _Undo
            result.is_applied = True
        return result


class _Replay:
    def __init__(self, db: Database, theme: Theme) -> None:
        self._db = db
        self._theme = theme
        self._judge = Judge(db, theme)
        self._is_held = self._judge.standing.hold_reason is not None
        self._reader = Reextractor(db, theme)
        self._pages = Spool[PageRow]()
        self._fitting_clues: set[int] = set()
        # Each record's place in `_pages`. An older text of a list must not undo a newer one.
        self._newest: dict[str, int] = {}
        self._place_of_page: dict[int, int] = {}
        # The records in force whose own pages no longer give them.
        self._dropped: set[str] = set()
        self.result = Replayed()

    def read(self) -> None:
        db, name = self._db, self._theme.name
        source = stored_pages.staged_pages if self._is_held else stored_pages.pages_in_force
        for stored in source(db, name):
            self.result.pages += 1
            if page := self._reader.read(stored):
                self._newest.update(dict.fromkeys(page.records, len(self._pages)))
                self._place_of_page[page.key] = len(self._pages)
                self._fitting_clues.add(page.clue_id)
                self._pages.append(page)
                if not self._is_held:
                    self._dropped.update(stored.row.records)
        if not self.result.pages:
            raise NotStored(f"The store has no page of {name}. Crawl it first.")
        self._judge.evidence.listed_before = len(self._dropped)
        self._dropped.difference_update(self._newest)
        for key in () if self._is_held else stored_pages.gone_keys(db, name):
            self._newest.pop(key, None)
        self.result.misfits = list(self._reader.misfits.values())
        if self._is_held:
            self._weigh_held()
        else:
            self._weigh_in_force(self._judge.evidence)
        self.result.objection = self._judge.objection()
        if not self._pages:
            self.result.objection = HoldReason("no stored page fits")

    def _page(self, at: int) -> PageRow:
        """Return a page with those of its records that it has the last word on."""
        page = self._pages[at]
        records = {key: each for key, each in page.records.items() if self._newest.get(key) == at}
        return page._replace(records=records)

    def _batches(self, places: Iterable[int]) -> Iterator[list[PageRow]]:
        batch, rows = [], 0
        for page in map(self._page, places):
            batch.append(page)
            rows += 1 + len(page.records) + len(page.clues)
            if rows >= _ROWS_AT_ONCE:
                yield batch
                batch, rows = [], 0
        yield batch

    def _weigh_held(self) -> None:
        """Gather the evidence as the round would have given it with this theme."""
        places = self._place_of_page
        for some in staging.read_staged(self._db, self._theme.name, Stage.SET_ASIDE):
            read = [page.key for batch in staging.pages_of(self._db, some) for page in batch]
            for each in (each for each in some if each.pages):
                is_misfit = each.walk.clue_id in self._reader.misfits
                each.walk = each.walk._replace(
                    finding=Finding.MISFIT if is_misfit else Finding.PART
                )
            self._judge.hear(some, self._batches(places[key] for key in read if key in places))

    def _weigh_in_force(self, evidence: Evidence) -> None:
        """Gather the evidence of the pages in force.

        A page that does not fit changes nothing, and may be of an earlier design.
        """
        evidence.fitting_pages = len(self._pages)
        for page in map(self._page, range(len(self._pages))):
            for record in page.records.values():
                evidence.note_record(record)
        evidence.listed_now = evidence.records

    def apply(self) -> None:
        db, theme, name = self._db, self._theme, self._theme.name
        clues.wake_failed(db, name, regardless=themes.save_theme(db, theme))
        holds.open_round(db, name)
        crawl_id, cursor = themes.log_crawl(db, name), last_cursor(db, name)
        counts = self.result.counts
        for pages in self._batches(range(len(self._pages))):
            counts.update(put_in_force(db, name, crawl_id, pages))
        counts["gone"] = retire(db, name, crawl_id, list(self._dropped))
        stored_pages.forget_showings(db, name, list(self._dropped))
        staging.set_aside(db, name)
        staging.drop_stage(db, name, Stage.SET_ASIDE)
        fitting = list(self._fitting_clues - self._reader.misfits.keys())
        stored_pages.mark_fitting(db, name, fitting)
        # The walk of a list ended at its first page that did not fit.
        if not theme.extraction.paging:
            stored_pages.mark_extracted(db, fitting, were_held=self._is_held)
        stored_pages.mark_due(db, list(self._reader.lacking_files))
        emptied = self.result.objection.emptied if self.result.objection else ()
        holds.clear_hold(db, name, [*self._judge.still_waived(), *emptied])
        holds.close_round(db, name)
        self.result.changes = Spool(changes_of_theme(db, name, cursor))
