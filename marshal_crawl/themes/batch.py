"""What has been read and waits for the next transaction."""

from collections.abc import Callable
from time import monotonic

from marshal_crawl.model.clues import Clue, Ending
from marshal_crawl.model.records import ThemePage
from marshal_crawl.store.theme_pages import PageWriter
from marshal_crawl.themes.tally import ThemeOutcome

_MOST_PAGES = 100
_MOST_SECONDS = 0.25


class Batch:
    def __init__(self, writer: PageWriter, outcome: ThemeOutcome, wake: Callable[[], None]) -> None:
        self._writer = writer
        self._outcome = outcome
        self._wake = wake
        self._pages: list[ThemePage] = []
        self._endings: list[tuple[Clue, Ending]] = []
        self._due_at: float | None = None

    @property
    def seconds_to_commit(self) -> float | None:
        """None while there is nothing to commit."""
        if len(self._pages) >= _MOST_PAGES:
            return 0
        return None if self._due_at is None else max(0, self._due_at - monotonic())

    def add_page(self, page: ThemePage) -> None:
        self._pages.append(page)
        self._outcome.pages += page.fits
        self._added()

    def add_ending(self, clue: Clue, ending: Ending) -> None:
        self._endings.append((clue, ending))
        self._added()

    def commit(self) -> None:
        pages, endings = self._pages, self._endings
        self._pages, self._endings, self._due_at = [], [], None
        if pages or endings:
            self._outcome.add(self._writer.write(pages, endings))

    def _added(self) -> None:
        if self._due_at is None:
            self._due_at = monotonic() + _MOST_SECONDS
        self._wake()
