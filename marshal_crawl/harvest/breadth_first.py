"""The breadth-first walk over what is stored, which gives each URL its rank, depth and parent.

Pages arrive in any order. This walk takes them strictly by rank, so its labels, and with them the
rows, are the same on every run, whatever was slow and wherever the process was killed.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from marshal_crawl.download.redirects import OffsiteRedirects
from marshal_crawl.harvest.judge import LastGood
from marshal_crawl.harvest.publish import publish_pages
from marshal_crawl.harvest.recent_set import RecentSet
from marshal_crawl.harvest.scope import (
    advice_on,
    forks_again,
    judge_link,
    lengthens_again,
    repeats_ancestor,
)
from marshal_crawl.harvest.sitemaps import SitemapListing
from marshal_crawl.model.job import Job
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.outcome import Outcome
from marshal_crawl.model.page import Skip
from marshal_crawl.model.urls import key_of, without_query
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages import holds, runs
from marshal_crawl.store.pages.visits import FETCHED, Label, Trail, Visit, Visits

_VISITS_AT_ONCE = 500


class BreadthFirstOrder:
    def __init__(
        self, db: Database, job: Job, run: runs.Run, visits: Visits, outcome: Outcome
    ) -> None:
        self._db = db
        self._job = job
        self._run = run
        self._visits = visits
        self._outcome = outcome
        # Visits below `labelled` are final; `discovered` is the next free rank.
        self.labelled = self.discovered = 0
        self.left_out_ahead = 0
        # Fetched, and then not wanted.
        self.passed_over = 0
        self.start: Visit | None = None
        self._shortfall: str | None = None
        self._incomplete = 0
        self._last_good = LastGood(db, run)
        self._stand_ins: list[tuple[int, str | None, int]] = []
        self.seen = RecentSet[str](120_000)
        self._sitemaps: dict[str, list[str]] = {}
        self._bodies = RecentSet[str](20_000)
        self._variants = Counter[int]()
        self._nested_copies = 0
        self._offsite = OffsiteRedirects(outcome.advice)
        self._labels: list[Label] = []
        self._trails: list[Trail] = []
        self._traps: list[Visit] = []

    @property
    def is_finished(self) -> bool:
        return self.labelled == self.discovered

    @property
    def shortfall(self) -> str | None:
        """What the rows lack, if anything."""
        if self._incomplete < 2:
            return self._shortfall
        return f"{self._shortfall}. In all, {self._incomplete:,} pages are missing or incomplete"

    def begin(self) -> None:
        urls = [self._job.first_url, *self._job.more_urls]
        self.seen.update(urls)
        labels = [Label(url, rank, 1, None, None) for rank, url in enumerate(urls)]
        self._visits.add_labels(labels, [])
        self.discovered = len(urls)

    def add_sitemaps(self, listing: SitemapListing) -> None:
        """Put their pages after the start page's links. One that was not read keeps its last."""
        self._sitemaps, self._shortfall = listing.pages, listing.shortfall
        if self._job.options.sitemaps and self._run.is_recrawl:
            for sitemap, pages in self._last_good.sitemap_pages(set(listing.pages)).items():
                self._sitemaps[sitemap] = pages

    async def advance(self) -> bool:
        """Label what can be labelled, or some of it. Returns whether there may be more."""
        discovered_before = self.discovered
        settled = self._visits.settled(self.labelled, _VISITS_AT_ONCE)
        if not settled:
            return False
        lists = self._visits.links_among(settled) if self._job.follows_links else {}
        if self.seen.has_forgotten:
            self._recall(lists.values())
        rows: list[Visit] = []
        for visit in settled:
            if self._outcome.pages == self._job.options.max_pages:
                break
            self.labelled += 1
            if self._settle(visit, lists):
                # What fails the run is no answer of the site's.
                has_failed = visit.depth == 1 and self._job.page is None and not visit.is_success
                rows.append(visit._replace(good=0) if has_failed else visit)
        await self._save(rows)
        reached_new_labels = self.labelled >= discovered_before
        return not self.is_finished and (reached_new_labels or len(settled) == _VISITS_AT_ONCE)

    def _recall(self, lists: Iterable[bytes]) -> None:
        """One pass through the store's index for many pages costs far less than one for each."""
        links = set(b"\n".join(lists).decode().split("\n")) - self.seen
        self.seen.update(self._visits.known(links, labelled_only=True))

    async def _save(self, rows: list[Visit]) -> None:
        """All else is done before, so that other writers wait for this alone."""
        db, visits, outcome = self._db, self._visits, self._outcome
        first_left = self.labelled
        is_full = outcome.pages == self._job.options.max_pages
        if is_full:
            self.labelled, self.left_out_ahead = self.discovered, 0

        def write() -> Counter[str]:
            visits.add_labels(self._labels, self._trails)
            for trap in self._traps:
                visits.skip(trap, Skip.TRAP)
            rest = Counter(dict(visits.skip_rest(first_left, Skip.MAX_PAGES) if is_full else ()))
            holds.set_stand_ins(db, self._stand_ins)
            if not self._run.is_recrawl:
                publish_pages(db, self._job, self._run, rows)
            counted = replace(outcome, skipped=outcome.skipped + rest)
            runs.save_progress(db, counted, self.labelled, self.discovered)
            return rest

        outcome.skipped.update(await db.write(write))
        self._labels, self._trails, self._traps, self._stand_ins = [], [], [], []
        # Only now can the store answer for all that the set forgets.
        self.seen.trim()

    def _settle(self, visit: Visit, lists: dict[int, bytes]) -> bool:
        """Returns whether the visit is a row."""
        # Of several start pages, one that answers is enough.
        if visit.depth == 1 and (self.start is None or visit.is_success):
            self.start = visit
        self._offsite.note(visit.error)
        skip = visit.skip
        if visit.state != FETCHED:
            self.left_out_ahead -= 1
        elif good := self._stand_in_for(visit):
            skip = good.skip
            self._stand_ins.append((good.id, skip, visit.id))
            if self._job.follows_links:
                self._label_links(visit._replace(title=good.title), self._visits.links_of(good))
        elif self._job.follows_links and (links := self._visits.links_of(visit, lists)):
            if self._is_trap(visit, links) or self._is_one_copy_too_many(visit, links):
                skip = Skip.TRAP.value
                self._traps.append(visit)
            else:
                self._label_links(visit, links)
        if visit.depth == 1 and visit.is_success:
            for sitemap, pages in self._sitemaps.items():
                self._label_links(visit._replace(url=sitemap), pages)
                self._sitemaps[sitemap] = []
        if visit.error and visit.state == FETCHED:
            self._note_error(visit)
        if skip:
            self._outcome.skipped[skip] += 1
            self.passed_over += visit.state == FETCHED and visit.response_id is not None
            return False
        self._outcome.pages += 1
        self._outcome.errors += visit.error is not None
        return True

    def _stand_in_for(self, visit: Visit) -> Visit | None:
        """Return the last good visit of a page that failed, unless that fails the whole run."""
        if visit.good or not visit.incomplete or not self._run.is_recrawl:
            return None
        is_start = visit.depth == 1 and self._job.page is None
        return None if is_start else self._last_good.stand_in_for(visit)

    def _note_error(self, visit: Visit) -> None:
        note = f"{visit.url}: {visit.error}"
        if visit.incomplete:
            self._incomplete += 1
            self._shortfall = self._shortfall or note
        elif visit.is_success:
            self._outcome.advice.setdefault("remark", f"{note.rstrip('.')}.")

    def _is_trap(self, visit: Visit, links: Sequence[str]) -> bool:
        if visit.md5 is None or visit.final_url is None:
            return False
        if visit.md5 not in self._bodies:
            self._bodies.trim()
            self._bodies.add(visit.md5)
            return False
        step = visit
        while step.parent_url is not None and step.parent_url not in self._sitemaps:
            ancestor = self._visits.by_url(step.parent_url)
            if ancestor.md5 == visit.md5 and repeats_ancestor(
                visit.final_url, links, ancestor.final_url or ancestor.url, step.url
            ):
                return True
            step = ancestor
        return False

    def _is_one_copy_too_many(self, visit: Visit, links: Sequence[str]) -> bool:
        """A trap whose body has the time or a token in it can only be suspected, and counted."""
        parent = visit.parent_url
        if parent is None or parent in self._sitemaps:
            return False
        if not lengthens_again(visit.url, links, parent):
            return False
        if not forks_again(visit.url, links) and self._visits.by_url(parent).title != visit.title:
            return False
        self._nested_copies += 1
        if self._nested_copies == limits().nested_copies + 1:
            cause = f"Relative links lead to ever longer paths, such as {visit.url}"
            self._shortfall = limit_exceeded("nested_copies", cause)
        return self._nested_copies > limits().nested_copies

    def _label_links(self, parent: Visit, links: Sequence[str]) -> None:
        seen = self.seen
        if seen.issuperset(links):
            return
        depth = parent.depth + 1
        found: dict[str, Skip | None] = {}
        for link in [link for link in links if link not in seen]:
            url, skip = judge_link(self._job, link, depth)
            if url not in seen:
                found[url] = skip
            seen.update((link, url))
        if found and seen.has_forgotten:
            for url in self._visits.known(found, labelled_only=True):
                del found[url]
        if found:
            trail = _trail_below(parent)
            self._trails.append(trail)
            for url, skip in found.items():
                self._add_label(Label(url, self.discovered, depth, trail.key, skip))

    def _add_label(self, label: Label) -> None:
        if label.skip is None and "?" in label.url:
            path = without_query(label.url)
            self._variants[hash(path)] += 1
            if self._variants[hash(path)] > limits().query_variants:
                label = label._replace(skip=Skip.QUERY_VARIANTS)
                self._shortfall = limit_exceeded(
                    "query_variants", f"{path} has too many query variants"
                )
        elif label.skip is Skip.URL_LENGTH:
            self._shortfall = limit_exceeded("url_bytes", "A link's URL is too long")
        elif label.skip and (advice := advice_on(self._job, label.url, label.skip)):
            self._outcome.advice.setdefault(label.skip, advice)
        self._labels.append(label)
        self.discovered += 1
        self.left_out_ahead += label.skip is not None


def _trail_below(parent: Visit) -> Trail:
    above = "" if parent.parent_titles is None else parent.parent_titles + "/"
    titles = above + (parent.title or "")
    return Trail(key_of(f"{parent.url} {titles}"), parent.url, titles)
