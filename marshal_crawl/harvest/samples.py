"""Weigh a fetched sample of a family of links: does it bring news, or only vary another page?"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from marshal_crawl.harvest.calendars import day_of, is_part_of_a_date
from marshal_crawl.harvest.link_kinds import LinkKind
from marshal_crawl.harvest.novelty import Novelty, StoredPage
from marshal_crawl.model.queries import Query, is_about, names_of, query_of, restyles
from marshal_crawl.model.routes import route_of, without_route
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.visits import Visit, Visits


class Sample(NamedTuple):
    page: StoredPage
    kind: LinkKind
    # A known page with the same id, if there is one.
    wider_view: str | None
    # Whether its one setting may be an id under an unusual name.
    may_be_an_id: bool


class Weight(NamedTuple):
    # Whether more of its family are worth fetching.
    earns_credit: bool = True
    # Whether it shows nothing new.
    is_barren: bool = False
    # Whether it gets no row.
    is_copy: bool = False


class SampleJudge:
    def __init__(self, db: Database, visits: Visits, start_url: str) -> None:
        self._db = db
        self._visits = visits
        self._start_url = start_url
        self._novelty = Novelty()

    def is_tool(self, page: StoredPage) -> bool:
        """Tell whether a page says that none of its links matters, as a site's tools do."""
        return page.signs.is_nofollow and not self._start.signs.is_nofollow

    def weigh_item(self, sample: Sample) -> Weight:
        """Weigh a page with a new id. It keeps its row, and fails only if noindex and barren."""
        page = sample.page
        if not (page.signs.is_noindex and self._is_unlisted(page, parent := self._parent(sample))):
            return Weight()
        has_news = self._has_news_though_unlisted(page, parent)
        self._novelty.read(page)
        return Weight(earns_credit=has_news)

    def weigh(self, sample: Sample, multiplies: bool) -> Weight:
        page, parent = sample.page, self._parent(sample)
        if sample.kind is LinkKind.MARKED and self._only_opens_a_form(page, parent):
            return Weight(earns_credit=False, is_barren=True, is_copy=True)
        is_disowned = self._is_disowned(page, parent)
        has_news = self._has_news(sample, parent, multiplies, is_disowned)
        if is_first := sample.kind is LinkKind.FIRST:
            is_copy = (is_disowned and not has_news) or self.is_the_plain_page(page)
        else:
            is_repeated = self._novelty.has_read_text(page) or set(page.lines) <= set(parent.lines)
            is_copy = not has_news and (is_disowned or is_repeated)
        self._novelty.read(page)
        # With no sign against them, all first values and all of an index's links are tried.
        is_listed = sample.kind is LinkKind.COMBINED and not (multiplies or parent.query.settings)
        is_listed = is_listed and parent.query.path != page.query.path
        earns_credit = has_news or (((is_first and not is_copy) or is_listed) and not is_disowned)
        return Weight(earns_credit, not has_news, is_copy)

    def varies_another(self, sample: Sample) -> bool:
        """Tell whether a page is sure to be a view of another one, or an action on it."""
        page, visit = sample.page, sample.page.visit
        if sample.wider_view:
            return True
        parent = self._stored(visit.parent_url or self._start_url)
        is_same_page = page.query.page == parent.query.page or page.query.exports(parent.query)
        is_of_parent = is_same_page or is_about(visit.url, parent.visit.url)
        is_restyled = restyles(page.query.settings)
        if not page.is_html:
            return page.is_text and (is_of_parent or is_restyled)
        # Many real pages have a wrong canonical URL or carry a style, so no sign is enough alone.
        if visit.canonical == parent.visit.url and set(parent.lines) <= set(page.lines):
            return True
        if self._is_unlisted(page, parent):
            return is_of_parent and parent.title_words <= page.title_words
        step = page.query.terms - parent.query.terms
        is_only_restyled = bool(step) and all(restyles([term]) for term in step)
        has_same_title = visit.title == parent.visit.title
        return is_of_parent and (is_only_restyled or (is_restyled and has_same_title))

    def _only_opens_a_form(self, page: StoredPage, parent: StoredPage) -> bool:
        """Tell whether every sign says that it is its parent, but for a few words of a form."""
        if (page.visit.canonical, page.visit.title) != (parent.visit.url, parent.visit.title):
            return False
        return self._is_unlisted(page, parent) and not self._novelty.has_new_paragraph(page)

    def _has_news(
        self, sample: Sample, parent: StoredPage, multiplies: bool, is_disowned: bool
    ) -> bool:
        novelty, page = self._novelty, sample.page
        if self._is_unlisted(page, parent) and not sample.may_be_an_id:
            return self._has_news_though_unlisted(page, parent)
        if day_of(page.query) and day_of(parent.query):
            words = novelty.new_words(page) - page.own_words
            return not all(map(is_part_of_a_date, words))
        has_new_title = novelty.read_title(page, parent)
        if multiplies:
            # The start page's counters are on every page, unless it is this very list.
            frame = None if self._start.query.path == page.query.path else self._start
            # Such a page repeats its settings in ever new lines, so only new words count.
            return page.has_text and bool(novelty.new_words(page, frame) - page.own_words)
        if is_disowned or (sample.kind is LinkKind.MARKED and not sample.may_be_an_id):
            # Known words in a new order may be a breadcrumb trail, on a page that is an action.
            is_item = sample.kind is LinkKind.FIRST or sample.may_be_an_id
            has_news = has_new_title or (is_item and novelty.has_new_paragraph(page))
            return has_news or bool(novelty.new_words(page))
        # Known lines may make a new page, as two teams and their scores do.
        is_new = parent.query.path != page.query.path and not novelty.has_read_text(page)
        return has_new_title or is_new or bool(novelty.new_lines(page))

    def _has_news_though_unlisted(self, page: StoredPage, parent: StoredPage) -> bool:
        """Tell whether a noindex page says more than its own address, and some dates and counts."""
        has_new_title = self._novelty.read_title(page, parent, but=page.own_words)
        words = self._novelty.new_words(page) - page.own_words
        return has_new_title or any(map(str.isalpha, words))

    def _is_disowned(self, page: StoredPage, parent: StoredPage) -> bool:
        """Tell whether a page says that it is not the one to keep, or only reorders its parent."""
        visit = page.visit
        own = [url.partition("#")[0] for url in (visit.url, visit.final_url) if url]
        if (visit.canonical and visit.canonical not in own) or self._is_unlisted(page, parent):
            return True
        return page.lines != parent.lines and sorted(page.lines) == sorted(parent.lines)

    def _is_unlisted(self, page: StoredPage, parent: StoredPage) -> bool:
        """Tell whether a page is noindex, on a site that does not say so of all its pages."""
        is_usual = parent.signs.is_noindex and self._start.signs.is_noindex
        return page.signs.is_noindex and not is_usual

    def is_the_plain_page(self, page: StoredPage) -> bool:
        """Tell whether a page shows just what the walk has found at its path with no query."""
        plain = self._visits.row_before(page.query.path, page.visit)
        if plain is None or plain.title != page.visit.title or not plain.is_success:
            return False
        other = StoredPage(self._db, plain)
        return page.is_html and other.lines == page.lines and other.embedded == page.embedded

    def is_place_in_a_route(self, visit: Visit) -> bool:
        """Tell whether it is `#/guide?id=setup`, and shows `#/guide`, which has such a heading."""
        route, _, query = route_of(visit.url).partition("?")
        plain = query and self._visits.row_before(without_route(visit.url) + route, visit)
        if not plain or plain.title != visit.title:
            return False
        lines = StoredPage(self._db, visit).lines
        name = _letters(unquote(query.partition("=")[2]))
        return name in filter(None, map(_letters, lines)) and lines == self._stored(plain.url).lines

    def _parent(self, sample: Sample) -> StoredPage:
        """Return the page that a sample may vary, and have its content count as known."""
        self._novelty.trim()
        for url in filter(
            None, (sample.page.visit.parent_url or self._start_url, sample.wider_view)
        ):
            parent = self._stored(url)
            if not self._novelty.has_read(url):
                self._novelty.read(parent)
        return parent

    def _stored(self, url: str) -> StoredPage:
        return StoredPage(self._db, self._visits.by_url(url))

    @cached_property
    def _start(self) -> StoredPage:
        return self._stored(self._start_url)


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.lower()))


def multiplies(here: Query, links: Iterable[str]) -> bool:
    """Tell whether a page offers to combine its own settings with several others."""
    varied: set[str] = set()
    extended = 0
    for link in (query_of(url) for url in links if url.startswith(f"{here.path}?")):
        if link.settings & here.settings:
            varied |= names_of(link.settings - here.settings)
            extended += link.settings > here.settings
    return len(varied) > 1 or extended > 1
