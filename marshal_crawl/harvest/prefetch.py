"""Fetch ahead while a slow page holds up the labels.

A page's provisional depth is never less than its true one, so nothing beyond maxDepth is fetched.
"""

from collections import deque
from collections.abc import Sequence

from marshal_crawl.harvest.breadth_first import BreadthFirstOrder
from marshal_crawl.harvest.recent_set import RecentSet
from marshal_crawl.harvest.scope import judge_link
from marshal_crawl.model.job import Job
from marshal_crawl.model.page import Page, QueuedUrl
from marshal_crawl.model.queries import in_order_of
from marshal_crawl.store.pages.visits import Visits
from marshal_crawl.workers.member import Member

_REMEMBERED_PAGES = 10_000


class Prefetcher:
    def __init__(self, job: Job, visits: Visits, breadth_first: BreadthFirstOrder) -> None:
        self._job = job
        self._visits = visits
        self._breadth_first = breadth_first
        self._stored: deque[QueuedUrl] = deque(maxlen=_REMEMBERED_PAGES)
        self._bodies = RecentSet[str](_REMEMBERED_PAGES)

    @property
    def has_leads(self) -> bool:
        while self._stored and self._is_labelled(self._stored[0]):
            self._stored.popleft()
        return bool(self._stored)

    def note(self, page: Page) -> None:
        # With max_pages, only the labels can tell which pages count.
        if (
            page.links
            and page.queued.depth < self._job.max_depth
            and not self._job.options.max_pages
        ):
            self._stored.append(page.queued)

    def find(self, wanted: int, member: Member | None) -> list[QueuedUrl]:
        queued_urls: list[QueuedUrl] = []
        while len(queued_urls) < wanted and self.has_leads:
            queued_urls += self._new_links(self._stored.popleft(), member)
        return queued_urls

    def _is_labelled(self, queued: QueuedUrl) -> bool:
        return queued.rank is not None and queued.rank < self._breadth_first.labelled

    def _new_links(self, parent: QueuedUrl, member: Member | None) -> list[QueuedUrl]:
        visit = self._visits.by_url(parent.url)
        if visit.md5 is not None:
            # A repeated body may be a trap, which only the breadth-first order can tell.
            if visit.md5 in self._bodies:
                return []
            self._bodies.trim()
            self._bodies.add(visit.md5)
        depth, seen = visit.depth + 1, self._breadth_first.seen
        given: Sequence[str] = self._visits.links_of(visit)
        if self._job.options.curbs_variants:
            given = in_order_of(visit.final_url or visit.url, given)
        judged = [judge_link(self._job, link, depth) for link in seen.unseen(given)]
        urls = dict.fromkeys(url for url, skip in judged if skip is None)
        if self._job.options.curbs_variants:
            urls = dict.fromkeys(self._breadth_first.variants.sure_links(visit, urls))
        known = self._visits.known(urls, labelled_only=False)
        queued_urls = [QueuedUrl(url, None, depth) for url in urls if url not in known]
        self._visits.add_provisional(queued_urls, member.id if member else None)
        return queued_urls
