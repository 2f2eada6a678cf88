"""What has been read and waits for the next transaction."""

from collections import Counter
from collections.abc import Callable
from time import monotonic

from marshal_crawl.model.themes.clues import Clue, ClueResult
from marshal_crawl.model.themes.records import ThemePage
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.page_writer import PageWriter
from marshal_crawl.themes.tally import CrawlStats
from marshal_crawl.workers.member import Member

_MOST_PAGES = 100
_MOST_SECONDS = 0.25


class Batch:
    def __init__(
        self,
        db: Database,
        writer: PageWriter,
        tally: CrawlStats,
        wake: Callable[[], None],
        member: Member | None,
    ) -> None:
        self._db = db
        self._member = member
        self._writer = writer
        self._tally = tally
        self._wake = wake
        self._pages: list[ThemePage] = []
        self._endings: list[tuple[Clue, ClueResult]] = []
        self._due_at: float | None = None

    @property
    def seconds_to_commit(self) -> float | None:
        """None while there is nothing to commit."""
        if len(self._pages) >= _MOST_PAGES:
            return 0
        return None if self._due_at is None else max(0, self._due_at - monotonic())

    def add_page(self, page: ThemePage) -> None:
        self._pages.append(page)
        self._tally.outcome.pages += page.fits
        self._added()

    def add_ending(self, clue: Clue, ending: ClueResult) -> None:
        self._endings.append((clue, ending))
        self._added()

    def commit(self) -> None:
        pages, endings = self._pages, self._endings
        self._pages, self._endings, self._due_at = [], [], None

        def store() -> Counter[str]:
            counts = self._writer.write(pages, endings)
            if self._member:
                self._member.confirm(len(pages), self._tally.report(counts))
            return counts

        if pages or endings:
            self._tally.outcome.add(self._db.retry_transaction(store))

    def _added(self) -> None:
        if self._due_at is None:
            self._due_at = monotonic() + _MOST_SECONDS
        self._wake()
