"""Crawl one clue: from its pages to records, further clues and its new state."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace

from marshal_crawl.crawl.pace import Pace
from marshal_crawl.download.redirects import OffsiteRedirects
from marshal_crawl.download.sender import failed_last_time
from marshal_crawl.model.fetch_result import FetchResult, Problem
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.clues import (
    Clue,
    ClueResult,
    ClueState,
    after_having_fitted,
    has_caught_up,
)
from marshal_crawl.model.themes.crawl_step import ALL_SCREENS, NO_LIMIT, CrawlStep
from marshal_crawl.model.themes.records import (
    KeyConflict,
    ThemePage,
    keyed,
    page_identity,
    substance,
)
from marshal_crawl.model.themes.theme import FieldType, Theme
from marshal_crawl.model.times import now_ms
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.clues import has_ever_fitted, known_marks
from marshal_crawl.themes.attachments import attach_files
from marshal_crawl.themes.extracted_page import ExtractedPage, PageFailed
from marshal_crawl.themes.pages import Pages, is_short_enough, keys_for
from marshal_crawl.themes.queue import ClueQueue
from marshal_crawl.themes.tally import CrawlStats

# Takes a page's answer, its URL and its records, and returns the records to store.
RecordEditor = Callable[[FetchResult | None, str, list[Row]], Awaitable[list[Row]]]
_UNSAFE = "a clue may change the site; safe_link_with_matching_url vouches for it"


class Pagination:
    """Decide where one walk of one list ends."""

    def __init__(self, db: Database, theme: Theme, step: CrawlStep, clue: Clue) -> None:
        self._db = db
        self._theme = theme
        self._step = step
        self._clue = clue
        self._depth = None if step.depth == NO_LIMIT else step.depth
        self._pages: set[int] = set()
        self._marks: set[int] = set()

    def repeats(self, shown: ExtractedPage) -> bool:
        page = substance(self._theme, shown.found.records, shown.found.clues)
        is_repeat = page in self._pages
        self._pages.add(page)
        return is_repeat

    def ending_after(self, page: ThemePage, shown: ExtractedPage) -> ClueResult | None:
        """Return the walk's end, or None to go on. Note on the page which items were not known."""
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
            return ClueResult(ClueState.EXTRACTED)
        if count == self._depth or has_caught_up(len(known), len(marks), self._step.dup_ratio):
            return ClueResult(ClueState.EXTRACTED, cut_at=self._depth, is_cut=True)
        if count >= limits().clue_pages:
            error = limit_exceeded("clue_pages", "The list has too many pages")
            return ClueResult(ClueState.EXTRACTED, error, cut_at=self._depth, is_shortfall=True)
        return None

    def _marks_of(self, page: ThemePage) -> set[int]:
        # A walk that a wrong selector ended early must not vouch for the repaired one.
        way = repr(self._theme.extraction.paging)
        items = [f"{theme} {url}" for theme, url in page.clues] or page.records
        return {key_of(f"{way} {item}") for item in items}


@dataclass
class ClueWalker:
    db: Database
    theme: Theme
    step: CrawlStep
    pages: Pages
    queue: ClueQueue
    tally: CrawlStats
    pace: Pace
    edit_records: RecordEditor | None

    def __post_init__(self) -> None:
        self._offsite = OffsiteRedirects(self.tally.outcome.advice)

    @property
    def has_enough(self) -> bool:
        most = self.theme.options.max_pages
        return most is not None and self.tally.outcome.pages >= most

    async def visit(self, clue: Clue) -> None:
        """Walk a clue, unless its host has been given up: then it stays due."""
        failed_last_time.set(lambda _: clue.failures > 0)
        try:
            if not self.pages.health.given_up(clue.url):
                await self._walk(clue)
            if trouble := self.pages.health.given_up(clue.url):
                self.tally.halt = f"{trouble.error}."
        finally:
            self.queue.queues.leave(clue)

    async def _walk(self, clue: Clue) -> None:
        """Read a clue's pages. A walk that is cut off leaves it due, to start from its first."""
        pagination = self.theme.extraction.paging and Pagination(
            self.db, self.theme, self.step, clue
        )
        number = left_out = 0
        try:
            async with aclosing(self.pages.of(clue)) as pages:
                async for shown in pages:
                    page, ending = await self._read(clue, number, shown)
                    if self.has_enough:
                        return
                    if ending is None and pagination and pagination.repeats(shown):
                        ending = ClueResult(ClueState.EXTRACTED)
                        break
                    if ending is None and pagination:
                        ending = pagination.ending_after(page, shown)
                    self.queue.keep(page)
                    self.tally.outcome.pages += page.fits
                    left_out += shown.found.left_out
                    if ending or not pagination:
                        break
                    number += 1
                    await self.pace.after_page()
                ending = ending or ClueResult(ClueState.EXTRACTED)
                is_cut = ending.is_cut or 0 < self.step.scroll_more_pages < ALL_SCREENS
                if left_out or is_cut:
                    ending = replace(ending, left_out=left_out, is_cut=is_cut)
                # Before the next await, so that the last page and the state commit together.
                self._end(clue, ending)
        except PageFailed as error:
            self._offsite.note(error.answer.error if error.answer else None)
            if error.answer and not number and self.pages.options.retries:
                self.queue.put_off_if_busy(clue, error.answer)
            # Giving up on a later page would leave a gap behind it.
            may_pass = error.may_pass or number > 0
            is_shortfall = may_pass or (error.answer and error.answer.problem) is Problem.LIMIT
            status = error.answer.status if error.answer and not number else None
            message = _on(number, error)
            self._end(
                clue, ClueResult(ClueState.FAILED, message, may_pass, is_shortfall, status=status)
            )
        await self.pace.after_page()

    def _end(self, clue: Clue, ending: ClueResult) -> None:
        if ending.is_refusal and has_ever_fitted(self.db, clue.id):
            ending = after_having_fitted(clue, ending, self.theme.extraction.each is not None)
        self.queue.keep((clue, ending))
        self.tally.ended(clue, ending)

    async def _read(
        self, clue: Clue, number: int, shown: ExtractedPage
    ) -> tuple[ThemePage, ClueResult | None]:
        found = shown.found
        page = ThemePage(
            clue, number, shown.url, shown.real_url, now_ms(), shown.text, shown.encoding, False
        )
        if found.misfit:
            error = _on(number, f"The page does not fit: {found.misfit}")
            return page, ClueResult(
                ClueState.UNKNOWNSCHEMA, error, may_pass=True, is_shortfall=True
            )
        if shown.error:
            return page, _themes_fault(_on(number, shown.error))
        if self.edit_records:
            found.records = await self.edit_records(shown.answer, shown.url, found.records)
        try:
            identity = page_identity(shown.url, number, shown.by_click)
            records = keyed(self.theme, found.records, identity)
        except KeyConflict as conflict:
            return page, _themes_fault(_on(number, conflict))
        answers = [shown.answer] if shown.answer else []
        if files := [f for f in self.theme.extraction.fields if f.type is FieldType.FILE]:
            records = {key: dict(record) for key, record in records.items()}
            fetcher = self.pages.fetcher(self.pages.session_for(clue.home))
            answers += await attach_files(fetcher, files, records.values(), self._on_file)
        page.answers = keys_for(self.theme, answers)
        page.fits, page.records, page.clues = True, records, self._clues(clue, shown)
        self._note_losses(shown)
        return page, None

    def _clues(self, clue: Clue, shown: ExtractedPage) -> list[tuple[str, str]]:
        clues = [(theme, self.pages.followed(url)) for theme, url in shown.found.clues]
        session = self.pages.session_for(clue.home)
        # Now, since whoever crawls a clue no longer sees the page that gave it away.
        if unsafe := session.unsafe_among([url for _, url in clues], shown.real_url, shown.text):
            self.tally.leave_out("unsafe", len(unsafe), shown.url, _UNSAFE)
            clues = [(theme, url) for theme, url in clues if url not in unsafe]
        wanted = [(theme, url) for theme, url in clues if session.rules.follows(url)]
        if len(wanted) < len(clues):
            self.tally.outcome.skipped["rules"] += len(clues) - len(wanted)
        kept = [(theme, url) for theme, url in wanted if is_short_enough(url)]
        if lost := len(wanted) - len(kept):
            self.tally.leave_out("overlong clues", lost, shown.url, "a clue's URL is too long")
        return kept

    def _note_losses(self, shown: ExtractedPage) -> None:
        found, leave_out = shown.found, self.tally.leave_out
        if found.left_out:
            detail = "a match of `each` lacks a required field, and gives no record"
            leave_out("incomplete records", found.left_out, shown.url, detail)
        for name, example in found.unreadable.items():
            leave_out(f"unreadable {name}", 1, shown.url, f"{name}: {example}")

    def _on_file(self, url: str, error: str | None) -> None:
        self.pace.moved()
        if error:
            self.tally.leave_out("files", 1, url, error)


def _themes_fault(error: str) -> ClueResult:
    return ClueResult(
        ClueState.FAILED, error, may_pass=True, is_shortfall=True, is_themes_fault=True
    )


def _on(number: int, error: object) -> str:
    return f"Page {number + 1}: {error}" if number else str(error)
