"""Fetching ahead while a slow page holds up the labels.

A page's provisional depth is never less than its true one, so nothing beyond maxDepth is fetched.
"""

from collections import deque

from marshal_crawl.harvest.breadth_first import Labeller
from marshal_crawl.harvest.recent_set import Recent
from marshal_crawl.harvest.scope import judge_link
from marshal_crawl.model.job import Job
from marshal_crawl.model.page import Page, Ticket
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.pages.visits import Visits
from marshal_crawl.workers.member import Member

_REMEMBERED_PAGES = 10_000


class Scout:
    def __init__(self, job: Job, visits: Visits, labeller: Labeller) -> None:
        self._job = job
        self._visits = visits
        self._labeller = labeller
        self._stored: deque[Ticket] = deque(maxlen=_REMEMBERED_PAGES)
        self._bodies = Recent[str](_REMEMBERED_PAGES)

    @property
    def has_leads(self) -> bool:
        while self._stored and self._is_labelled(self._stored[0]):
            self._stored.popleft()
        return bool(self._stored)

    def note(self, page: Page) -> None:
        # With max_pages, only the labels can tell which pages count.
        if (
            page.links
            and page.ticket.depth < self._job.max_depth
            and not self._job.options.max_pages
        ):
            self._stored.append(page.ticket)

    def find(self, wanted: int, member: Member | None) -> list[Ticket]:
        tickets: list[Ticket] = []
        while len(tickets) < wanted and self.has_leads:
            tickets += self._new_links(self._stored.popleft(), member)
        return tickets

    def _is_labelled(self, ticket: Ticket) -> bool:
        return ticket.rank is not None and ticket.rank < self._labeller.labelled

    def _new_links(self, parent: Ticket, member: Member | None) -> list[Ticket]:
        visit = self._visits.by_url(parent.url)
        if visit.md5 is not None:
            # A repeated body may be a trap, which only the labeller can tell.
            if visit.md5 in self._bodies:
                return []
            self._bodies.trim()
            self._bodies.add(visit.md5)
        depth, seen = visit.depth + 1, self._labeller.seen
        links = [link for link in self._visits.links_of(visit) if link not in seen]
        judged = [judge_link(self._job, link, depth) for link in links]
        urls = {key_of(url): url for url, skip in judged if skip is None}
        known = self._visits.known(list(urls), labelled_only=False)
        tickets = [Ticket(key, url, None, depth) for key, url in urls.items() if key not in known]
        self._visits.add_provisional(tickets, member.id if member else None)
        return tickets
