"""Leave out the links that only re-sort, filter or act on a page.

Plain ids and paging are always followed. Any other link with a query belongs to a family of links
that set the same parameters. A family starts with a few samples, and each sample that brings news
lets more through. The others are held back, and are left out unless later news frees them.
All is decided in breadth-first order from stored pages, so it comes out the same on every run.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from marshal_crawl.harvest.calendars import Calendars
from marshal_crawl.harvest.link_kinds import ALWAYS_FOLLOWED, LinkKind, LinkKinds, step_of
from marshal_crawl.harvest.novelty import StoredPage
from marshal_crawl.harvest.samples import Sample, SampleJudge, Weight, multiplies
from marshal_crawl.model.queries import Query, has_session, names_of, query_of, without_tracking
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.visits import Visit, Visits

_SAMPLES = 3
# How many more links a sample lets through: one with news, and one that tells little.
_MANY_MORE, _FEW_MORE = 5, 2
# The first of a family's pages may have been deleted, but not so many.
_MOST_FAILURES = 12
_MOST_PASSED = 1000
_MOST_NAMED = 8


@dataclass(slots=True)
class _Family:
    credit: int = _SAMPLES
    size: int = 0
    failures: int = 0
    has_had_news: bool = False
    held: deque[str] = field(default_factory=deque)
    # The last of the held links that the walk has passed, which later news may still bring back.
    passed: deque[tuple[str, "_Link"]] | None = None


class _Link(NamedTuple):
    kind: LinkKind
    family: _Family
    names: frozenset[str]
    wider_view: str | None


class Verdict(NamedTuple):
    # Whether the page itself is a copy, and gets no row.
    is_copy: bool
    # Those of its links that are held back.
    held: set[str]


class Variants:
    def __init__(self, db: Database, visits: Visits, start_url: str) -> None:
        self._db = db
        self._judge = SampleJudge(db, visits, start_url)
        self._kinds = LinkKinds(self._judge.is_tool)
        self._calendars = Calendars()
        self._families = defaultdict[Hashable, _Family](_Family)
        self._curbed = Counter[str]()
        # The links that the walk has yet to reach, held back or not.
        self.samples: dict[str, _Link] = {}
        # Those that were held back and may now be fetched. The caller empties it.
        self.released: dict[str, None] = {}
        # Those that were left out, and are to be fetched after all. The caller empties it.
        self.revived: list[str] = []
        # Those that a sitemap lists.
        self.listed: set[str] = set()
        # The URLs that are sure to vary another page. The caller takes each out as it passes.
        self.proven: set[str] = set()

    @property
    def advice(self) -> str | None:
        if not self._curbed:
            return None
        names = ", ".join(name for name, _ in self._curbed.most_common(_MOST_NAMED))
        more = " and more" if len(self._curbed) > _MOST_NAMED else ""
        return (
            f"Links that only vary a page were left out ({names}{more}); variants=all follows them."
        )

    def note_tracking(self, url: str) -> None:
        """Count a link that was followed without its tracking parameters."""
        cut = query_of(url).terms - query_of(without_tracking(url)).terms
        self._curbed.update(sorted(names_of(cut)))

    def pass_over(self, url: str) -> bool:
        """Note that the walk has reached a link with no answer. Return whether it was held back."""
        link = self.samples.pop(url)
        family = link.family
        if family.held and family.held[0] == url:
            family.passed = family.passed or deque(maxlen=_MOST_PASSED)
            family.passed.append((family.held.popleft(), link))
            self._curbed.update(sorted(link.names))
            return True
        self._make_up_for_failure(link.family)
        return False

    def judge(self, visit: Visit, links: Sequence[str], new_links: Sequence[str]) -> Verdict:
        """Weigh a fetched page, and sort out the new links that would be followed from it."""
        sampled = self.samples.get(visit.url)
        if sampled is None and self._judge.is_place_in_a_route(visit):
            return Verdict(True, set())
        if sampled is None and "?" not in "".join(new_links):
            return Verdict(False, set())
        page, weight = StoredPage(self._db, visit), Weight()
        if sampled and visit.is_success:
            weight = self._weigh(page, sampled, links, new_links)
        elif sampled:
            self._make_up_for_failure(sampled.family)
        is_barren = weight.is_barren
        # What a barren page offers is less likely to matter, and so is more of a barren list.
        demoted = [LinkKind.FIRST] if is_barren else []
        if is_barren and sampled and sampled.kind is not LinkKind.FIRST:
            demoted.append(LinkKind.PAGING)
        held, actions = [], set()
        for url in new_links:
            if "?" in url and url not in self.listed:
                if (kind := self._kind_of(url, page)) is LinkKind.ACTION:
                    actions.add(url)
                    self._curbed.update(sorted(names_of(query_of(url).settings)))
                    continue
                if visit.url in self.proven and _varies_further(query_of(url), page.query):
                    self.proven.add(url)
                if kind in demoted and not self._calendars.is_near(query_of(url), page.query):
                    kind = LinkKind.COMBINED
                if not self._admit(url, kind, page.query, is_barren):
                    held.append(url)
        self.samples.pop(visit.url, None)
        return Verdict(weight.is_copy, actions.union(held) - self._admit_last_of_lists(held))

    def _admit_last_of_lists(self, held: Sequence[str]) -> set[str]:
        """Let the last of a page's many items through, as a list's end may differ from its top."""
        runs = defaultdict[int, list[_Link]](list)
        for link in map(self.samples.__getitem__, held):
            runs[id(link.family)] += [link] if link.kind is LinkKind.ITEM else []
        return {run[-1].family.held.pop() for run in runs.values() if len(run) >= _SAMPLES}

    def sure_links(self, visit: Visit, urls: Iterable[str]) -> list[str]:
        """Return those of a page's links that seem to be no variants, ahead of the walk."""
        page = StoredPage(self._db, visit)
        return [u for u in urls if "?" not in u or self._kind_of(u, page) in ALWAYS_FOLLOWED]

    def _kind_of(self, url: str, page: StoredPage) -> LinkKind:
        sampled = self.samples.get(page.visit.url)
        is_marked = sampled is not None and sampled.kind is LinkKind.MARKED
        return self._kinds.kind_of(url, page, page_is_marked=is_marked)

    def _admit(self, url: str, kind: LinkKind, here: Query, is_barren: bool) -> bool:
        self._kinds.note(url, kind)
        if kind in ALWAYS_FOLLOWED:
            return True
        link = query_of(url)
        family = self._families[self._kinds.family_of(link, kind, here, is_barren)]
        family.size += 1
        wider_view = self._kinds.wider_view(url) if link.ids else None
        self.samples[url] = _Link(kind, family, names_of(step_of(link, here)), wider_view)
        # A family's later links may differ from its first, so ever fewer of them are tried too.
        is_combination = kind is LinkKind.COMBINED and link.path == here.path
        is_spot_check = not is_combination and family.size.bit_count() == 1
        if family.credit:
            family.credit -= 1
        elif not is_spot_check:
            family.held.append(url)
            return False
        return True

    def _weigh(
        self, page: StoredPage, link: _Link, links: Sequence[str], new_links: Sequence[str]
    ) -> Weight:
        """Weigh a sample, and credit its family."""
        judge, here = self._judge, query_of(page.visit.url)
        sample = Sample(page, link.kind, link.wider_view, _may_be_an_id(here, link.family))
        is_item = link.kind is LinkKind.ITEM
        is_multiplying = not is_item and link.kind is not LinkKind.FIRST and multiplies(here, links)
        if is_item:
            weight = judge.weigh_item(sample)
        elif not judge.is_tool(page) and any(self._leads_on(url, page) for url in new_links):
            weight = Weight()
        else:
            weight = judge.weigh(sample, is_multiplying)
        self._calendars.note(here, has_news=not weight.is_barren)
        if weight.earns_credit:
            # The first of any kind of page has something new, if only its heading.
            is_rich = link.family.has_had_news and not is_multiplying
            self._allow(link.family, _MANY_MORE if is_rich else _FEW_MORE)
            link.family.has_had_news = True
        if weight.is_copy:
            self._curbed.update(sorted(link.names))
        if self._is_proven(sample, weight):
            self.proven.add(page.visit.url)
        return weight

    def _is_proven(self, sample: Sample, weight: Weight) -> bool:
        """Tell whether a sample is sure to be a view of another page, or an action on one."""
        page = sample.page
        if page.query.settings and page.signs.is_noindex and self._kinds.has_bare_id(page.query):
            return True
        if sample.kind is LinkKind.ITEM:
            return not weight.earns_credit
        if sample.may_be_an_id:
            return self._judge.is_the_plain_page(page)
        return weight.is_barren or self._judge.varies_another(sample)

    def _leads_on(self, url: str, page: StoredPage) -> bool:
        """Tell whether a new link is to another page, and not to one more variant."""
        if "?" not in url:
            return True
        kind, link, here = self._kind_of(url, page), query_of(url), query_of(page.visit.url)
        is_elsewhere = link.path != here.path and not (link.exports(here) or link.hands_on(here))
        return kind in (LinkKind.ID, LinkKind.ITEM) or (kind is LinkKind.FIRST and is_elsewhere)

    def _make_up_for_failure(self, family: _Family) -> None:
        family.failures += 1
        if family.has_had_news or family.failures <= _MOST_FAILURES:
            self._allow(family, 1)

    def _allow(self, family: _Family, count: int) -> None:
        family.credit += count
        while family.credit and family.held:
            family.credit -= 1
            self.released[family.held.popleft()] = None
        while family.credit and family.passed:
            family.credit -= 1
            url, link = family.passed.pop()
            self.samples[url] = link
            self.revived.append(url)
            self._curbed -= Counter(link.names)


def respelled(urls: Sequence[str], visits: Visits) -> set[str]:
    """Return those of these URLs that hold a session's id, or that the run has in another order."""
    met: set[int] = set()
    if any("&" in url for url in urls):
        met = {hash(query_of(v.url)) for some in visits.labelled() for v in some if "&" in v.url}
    return {url for url in urls if has_session(url) or ("&" in url and hash(query_of(url)) in met)}


def _may_be_an_id(query: Query, family: _Family) -> bool:
    """Tell whether a query has one value, and not a word that other pages are given too."""
    if len(query.settings) != 1 or query.ids:
        return False
    [(_, value)] = query.settings
    return not value.isalpha() or family.size == 1


def _varies_further(link: Query, here: Query) -> bool:
    """Tell whether a link keeps the settings of the variant that it is on, or hands some on."""
    if link.hands_on(here) and link.terms != here.settings:
        return True
    is_same_page = link.page == here.page or link.exports(here)
    return is_same_page and bool(here.settings) and here.settings <= link.settings
