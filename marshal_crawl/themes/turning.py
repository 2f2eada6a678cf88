"""Whether a walk goes on to the next page."""

from marshal_crawl.model.clues import Clue, ClueState, Ending, has_caught_up
from marshal_crawl.model.crawl_step import NO_LIMIT, CrawlStep
from marshal_crawl.model.limits import limits, past
from marshal_crawl.model.records import ThemePage, substance
from marshal_crawl.model.theme import Theme
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.database import Database
from marshal_crawl.store.seen import known_marks
from marshal_crawl.themes.shown import Shown


class Turning:
    """For one walk of one list."""

    def __init__(self, db: Database, theme: Theme, step: CrawlStep, clue: Clue) -> None:
        self._db = db
        self._theme = theme
        self._step = step
        self._clue = clue
        self._depth = None if step.depth == NO_LIMIT else step.depth
        self._pages: set[int] = set()
        self._marks: set[int] = set()

    def repeats(self, shown: Shown) -> bool:
        page = substance(self._theme, shown.found.records, shown.found.clues)
        is_repeat = page in self._pages
        self._pages.add(page)
        return is_repeat

    def ending_after(self, page: ThemePage, shown: Shown) -> Ending | None:
        """None to go on. Notes on the page which of its items were not known."""
        marks = self._marks_of(page)
        if shown.by_click:
            # A "more" button leaves the earlier items on the page.
            marks -= self._marks
        if self._theme.extraction.next_click:
            self._marks |= marks
        known = known_marks(self._db, self._clue.id, list(marks), self._depth)
        page.unseen = list(marks - known)
        count = page.number + 1
        if not (shown.found.next_page or shown.found.can_click):
            return Ending(ClueState.EXTRACTED)
        if count == self._depth or has_caught_up(len(known), len(marks), self._step.dup_ratio):
            return Ending(ClueState.EXTRACTED, cut_at=self._depth, is_cut=True)
        if count >= limits().clue_pages:
            error = past("clue_pages", "The list has too many pages")
            return Ending(ClueState.EXTRACTED, error, cut_at=self._depth, is_shortfall=True)
        return None

    def _marks_of(self, page: ThemePage) -> set[int]:
        # A walk that a wrong selector ended early must not vouch for the repaired one.
        way = repr(self._theme.extraction.paging)
        items = [f"{theme} {url}" for theme, url in page.clues] or page.records
        return {key_of(f"{way} {item}") for item in items}
