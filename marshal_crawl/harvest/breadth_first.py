"""Walk the stored pages breadth first, and give each URL its rank, depth and parent.

Pages arrive in any order. This walk takes them strictly by rank, so its labels, and with them the
rows, are the same on every run, whatever was slow and wherever the process was killed.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from marshal_crawl.download.redirects import OffsiteRedirects
from marshal_crawl.harvest.copies import Copies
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
from marshal_crawl.harvest.seen_urls import SeenUrls
from marshal_crawl.harvest.sitemaps import SitemapListing
from marshal_crawl.harvest.variants import Variants
from marshal_crawl.model.job import Job
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.outcome import Outcome
from marshal_crawl.model.page import QueuedUrl, Skip
from marshal_crawl.model.queries import in_order_of, is_sign_in_for, without_tracking
from marshal_crawl.model.unsafe import UNSAFE_MARK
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
        self.seen = SeenUrls()
        self._sitemaps: dict[str, list[str]] = {}
        self._bodies = RecentSet[str](20_000)
        self._queries = Counter[int]()
        self.variants = Variants(db, visits, job.first_url)
        # Held back as variants, and wanted after all. The frontier takes them from here.
        self.released: list[QueuedUrl] = []
        self._nested_copies = 0
        self._copies = Copies()
        self._offsite = OffsiteRedirects(outcome.advice)
        self._labels: list[Label] = []
        self._trails: list[Trail] = []
        self._unwanted: list[tuple[Visit, Skip]] = []
        self._kept_variants: list[int] = []
        self._new_ranks: dict[str, int] = {}

    @property
    def is_finished(self) -> bool:
        return self.labelled == self.discovered

    @property
    def shortfall(self) -> str | None:
        """Say what the rows lack, if anything."""
        if self._incomplete < 2:
            return self._shortfall
        return f"{self._shortfall}. In all, {self._incomplete:,} pages are missing or incomplete"

    def begin(self) -> None:
        urls = [self._job.first_url, *self._job.more_urls]
        self.seen.add(urls)
        labels = [Label(url, rank, 1, None, None) for rank, url in enumerate(urls)]
        self._visits.add_labels(labels, [])
        self.discovered = len(urls)

    def add_sitemaps(self, listing: SitemapListing) -> None:
        """Put their pages after the start page's links. One that was not read keeps its last."""
        self._sitemaps, self._shortfall = listing.pages, listing.shortfall
        if self._job.options.sitemaps and self._run.is_recrawl:
            for sitemap, pages in self._last_good.sitemap_pages(set(listing.pages)).items():
                self._sitemaps[sitemap] = pages
        listed = (url for pages in self._sitemaps.values() for url in pages if "?" in url)
        self.variants.listed = set(map(without_tracking, listed))

    async def advance(self) -> bool:
        """Label what can be labelled, or some of it. Return whether there may be more."""
        discovered_before = self.discovered
        settled = self._visits.settled(self.labelled, _VISITS_AT_ONCE)
        if not settled:
            return False
        lists = self._visits.links_among(settled) if self._job.follows_links else {}
        rows: list[Visit] = []
        released = self.variants.released
        for visit in settled:
            if self._outcome.pages == self._job.options.max_pages:
                break
            if released and visit.url in released:
                break
            self.labelled += 1
            if self._settle(visit, lists):
                # What fails the run is no answer of the site's.
                has_failed = visit.depth == 1 and self._job.page is None and not visit.is_success
                rows.append(visit._replace(good=0) if has_failed else visit)
        has_released = bool(released)
        await self._save(rows)
        reached_new_labels = self.labelled >= discovered_before or has_released
        return not self.is_finished and (reached_new_labels or len(settled) == _VISITS_AT_ONCE)

    async def _save(self, rows: list[Visit]) -> None:
        """Write the labels. All else is done before, so that other writers wait for this alone."""
        db, visits, outcome = self._db, self._visits, self._outcome
        first_left = self.labelled
        released = list(self.variants.released)
        self.variants.released.clear()
        self.left_out_ahead -= len(released)
        is_full = outcome.pages == self._job.options.max_pages
        if is_full:
            self.labelled, self.left_out_ahead = self.discovered, 0

        def write() -> Counter[str]:
            visits.add_labels(self._labels, self._trails)
            visits.move(self._new_ranks)
            self.released = visits.release([*released, *self._new_ranks])
            visits.mark_variants(self._kept_variants)
            holds.set_stand_ins(db, self._stand_ins)
            for visit, reason in self._unwanted:
                visits.skip(visit, reason)
            rest = Counter(dict(visits.skip_rest(first_left, Skip.MAX_PAGES) if is_full else ()))
            if not self._run.is_recrawl:
                publish_pages(db, self._job, self._run, rows)
            counted = replace(outcome, skipped=outcome.skipped + rest)
            runs.save_progress(db, counted, self.labelled, self.discovered)
            return rest

        outcome.skipped.update(await db.write(write))
        self._labels, self._trails, self._unwanted, self._stand_ins = [], [], [], []
        self._kept_variants, self._new_ranks = [], {}
        if advice := self.variants.advice:
            outcome.advice["variants"] = advice

    def _settle(self, visit: Visit, lists: dict[int, bytes]) -> bool:
        """Make a visit final, and label its links. Return whether it is a row."""
        # Of several start pages, one that answers is enough.
        if visit.depth == 1 and (self.start is None or visit.is_success):
            self.start = visit
        self._offsite.note(visit.error)
        skip, good = visit.skip, None
        if visit.state != FETCHED:
            self.left_out_ahead -= 1
        elif good := self._stand_in_for(visit):
            skip = None if good.skip == Skip.COPY else good.skip
            self._stand_ins.append((good.id, skip, visit.id))
            if self._job.follows_links:
                placed = good._replace(
                    depth=visit.depth,
                    parent_url=visit.parent_url,
                    parent_titles=visit.parent_titles,
                )
                self._label_links(placed, self._visits.links_of(good))
        elif self._job.follows_links and (reason := self._follow(visit, lists)):
            skip = reason.value
            self._unwanted.append((visit, reason))
        if visit.url in self.variants.samples and self.variants.pass_over(visit.url):
            self._queries[hash(without_query(visit.url))] -= 1
        while self.variants.revived:
            self._queue_again(self.variants.revived.pop())
        if visit.url in self.variants.proven or is_sign_in_for(visit.url, visit.final_url):
            self.variants.proven.discard(visit.url)
            self._kept_variants += [] if skip else [visit.id]
        if not skip and self._copies.is_copy(good or visit):
            skip = Skip.COPY.value
            self._unwanted.append((visit, Skip.COPY))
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

    def _queue_again(self, url: str) -> None:
        """Give a link that was left out as a variant a new rank, at the end."""
        self._new_ranks[url] = self.discovered
        self.discovered += 1
        self._queries[hash(without_query(url))] += 1
        self._outcome.skipped -= Counter([Skip.VARIANT.value])

    def _follow(self, visit: Visit, lists: dict[int, bytes]) -> Skip | None:
        """Label a page's links, unless it is a trap. Return why it gets no row, if so."""
        links = self._visits.links_of(visit, lists)
        if links and (self._is_trap(visit, links) or self._is_one_copy_too_many(visit, links)):
            return Skip.TRAP
        return Skip.VARIANT if self._label_links(visit, links) else None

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
        """Count a suspected trap, whose body has the time or a token in it, against the limit."""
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

    def _label_links(self, parent: Visit, links: Sequence[str]) -> bool:
        """Label the links that are new. Return whether their page proves to be a copy."""
        if self._job.options.curbs_variants:
            links = in_order_of(parent.final_url or parent.url, links)
        unseen = self.seen.unseen(links)
        found = self._new_links(unseen, parent.depth + 1) if unseen else {}
        is_copy = False
        is_to_judge = self._job.options.curbs_variants and (found or "#" in parent.url)
        if is_to_judge or parent.url in self.variants.samples:
            followed = [url for url, skip in found.items() if skip is None]
            is_copy, held = self.variants.judge(parent, links, followed)
            found |= dict.fromkeys(held, Skip.VARIANT)
        if found:
            trail = _trail_below(parent)
            self._trails.append(trail)
            for url, skip in found.items():
                self._labels.append(Label(url, self.discovered, parent.depth + 1, trail.key, skip))
                self.discovered += 1
                self.left_out_ahead += skip is not None
        return is_copy

    def _new_links(self, links: Sequence[str], depth: int) -> dict[str, Skip | None]:
        """Return the URLs that these unseen links add, each with any reason to leave it out."""
        found: dict[str, Skip | None] = {}
        for link in links:
            url, skip = judge_link(self._job, link, depth)
            if url == link or url not in self.seen:
                found.setdefault(url, skip)
            # An earlier run may have a row for the link as it stands, which is not gone.
            if url != link and self._job.options.curbs_variants and not link.endswith(UNSAFE_MARK):
                found[link] = Skip.VARIANT
        self.seen.add((*links, *found))
        for url, skip in found.items():
            if skip or "?" in url:
                found[url] = self._note_link(url, skip)
        return found

    def _note_link(self, url: str, skip: Skip | None) -> Skip | None:
        """Count a link against the limits and for the summary. Return why it is left out, if so."""
        if skip is None:
            path = without_query(url)
            if self._queries[hash(path)] >= limits().query_variants:
                cause = f"{path} has too many query variants"
                self._shortfall = limit_exceeded("query_variants", cause)
                return Skip.QUERY_VARIANTS
            self._queries[hash(path)] += 1
        elif skip is Skip.VARIANT:
            self.variants.note_tracking(url)
        elif skip is Skip.URL_LENGTH:
            self._shortfall = limit_exceeded("url_bytes", "A link's URL is too long")
        elif advice := advice_on(self._job, url, skip):
            self._outcome.advice.setdefault(skip.value, advice)
        return skip


def _trail_below(parent: Visit) -> Trail:
    above = "" if parent.parent_titles is None else parent.parent_titles + "/"
    titles = above + (parent.title or "")
    return Trail(key_of(f"{parent.url} {titles}"), parent.url, titles)
