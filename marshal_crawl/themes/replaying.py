"""Running a repaired theme over its stored pages."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from marshal_crawl.changes.records import changes_of_theme
from marshal_crawl.errors import NotStored
from marshal_crawl.model.findings import Finding
from marshal_crawl.model.holding import Evidence, Objection
from marshal_crawl.model.tables import Row
from marshal_crawl.model.theme import Theme
from marshal_crawl.store import due, holds, releasing, replaying, staging, themes
from marshal_crawl.store.database import Database
from marshal_crawl.store.page_rows import PageRow, put_in_force
from marshal_crawl.store.publishing import retire
from marshal_crawl.store.record_changes import last_cursor
from marshal_crawl.store.staging import Stage
from marshal_crawl.themes.accepting import undisturbed
from marshal_crawl.themes.judging import Judge
from marshal_crawl.themes.rereading import Rereader


@dataclass
class Replayed:
    pages: int = 0
    # Why each clue that has such a page does not fit.
    misfits: list[str] = field(default_factory=list)
    changes: list[Row] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    objection: Objection | None = None
    is_applied: bool = False


class _Undo(Exception):
    pass


def replay(db: Database, theme: Theme, *, dry_run: bool = False, force: bool = False) -> Replayed:
    """While a round is held, its pages alone are read: the others are of the old design."""
    themes.stored_theme(db, theme.name)
    with undisturbed(db, theme.name):
        if releasing.is_under_way(db, theme.name):
            with db.transaction():
                crawl_id = themes.log_crawl(db, theme.name)
            list(releasing.release(db, theme.name, crawl_id))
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
        self._reader = Rereader(db, theme)
        self._pages: list[PageRow] = []
        # The records in force whose own pages no longer give them.
        self._dropped: set[str] = set()
        self.result = Replayed()

    def read(self) -> None:
        db, name = self._db, self._theme.name
        source = replaying.staged_pages if self._is_held else replaying.pages_in_force
        gone = set() if self._is_held else replaying.gone_keys(db, name)
        newest: dict[str, PageRow] = {}
        for stored in source(db, name):
            self.result.pages += 1
            if page := self._reader.read(stored):
                self._pages.append(page)
                if not self._is_held:
                    self._dropped.update(stored.row.records)
                for key in list(page.records):
                    # An older text of a list must not undo what a newer one said.
                    if key in newest:
                        del newest[key].records[key]
                    newest[key] = page
        if not self.result.pages:
            raise NotStored(f"The store has no page of {name}. Crawl it first.")
        for key in gone & newest.keys():
            del newest[key].records[key]
        self._judge.evidence.listed_before = len(self._dropped)
        self._dropped -= newest.keys()
        self.result.misfits = list(self._reader.misfits.values())
        if self._is_held:
            self._weigh_held()
        else:
            self._weigh_in_force(self._judge.evidence)
        self.result.objection = self._judge.objection()
        if not self._pages:
            self.result.objection = Objection("no stored page fits")

    def _weigh_held(self) -> None:
        """As the round would have been judged with this theme."""
        pages = {page.key: page for page in self._pages}
        for some in staging.read_staged(self._db, self._theme.name, Stage.SET_ASIDE):
            for each in (each for each in some if each.pages):
                is_misfit = each.walk.clue_id in self._reader.misfits
                each.walk = each.walk._replace(
                    finding=Finding.MISFIT if is_misfit else Finding.PART
                )
                each.pages = [pages[page.key] for page in each.pages if page.key in pages]
            self._judge.hear(some)

    def _weigh_in_force(self, evidence: Evidence) -> None:
        """A page that does not fit changes nothing, and may be of an earlier design."""
        evidence.fitting_pages = len(self._pages)
        for page in self._pages:
            for record in page.records.values():
                evidence.note_record(record)
        evidence.listed_now = evidence.records

    def apply(self) -> None:
        db, theme, name = self._db, self._theme, self._theme.name
        due.wake_failed(db, name, regardless=themes.save_theme(db, theme))
        holds.open_round(db, name)
        crawl_id, cursor = themes.log_crawl(db, name), last_cursor(db, name)
        counts = self.result.counts = put_in_force(db, name, crawl_id, self._pages)
        counts["gone"] = retire(db, name, crawl_id, list(self._dropped))
        replaying.forget_showings(db, name, list(self._dropped))
        staging.set_aside(db, name)
        staging.drop_stage(db, name, Stage.SET_ASIDE)
        fitting = list({page.clue_id for page in self._pages} - self._reader.misfits.keys())
        replaying.mark_fitting(db, name, fitting)
        # The walk of a list ended at its first page that did not fit.
        if not theme.extraction.paging:
            replaying.mark_extracted(db, fitting, were_held=self._is_held)
        replaying.mark_due(db, list(self._reader.lacking_files))
        emptied = self.result.objection.emptied if self.result.objection else ()
        holds.clear_hold(db, name, [*self._judge.still_waived(), *emptied])
        holds.close_round(db, name)
        self.result.changes = list(changes_of_theme(db, name, cursor))
