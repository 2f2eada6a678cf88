"""Leave out the links that only re-sort, filter or act on a page.

Ids and paging are always followed. Any other link with a query belongs to a family of links that
set the same parameters. A family starts with a few samples, and each sample that brings something
new lets more through. The others are held back, and are left out if the walk reaches them so.
All is decided in breadth-first order from stored pages, so it comes out the same on every run.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import zip_longest
from operator import ne
from typing import NamedTuple

from marshal_crawl.harvest.novelty import Novelty, StoredPage
from marshal_crawl.model.queries import Query, Term, has_session, is_id, query_of, without_tracking
from marshal_crawl.model.urls import origin_text
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.visits import Visit, Visits

_SAMPLES = 3
# How many more links a sample lets through: one with news, and one that tells little.
_MANY_MORE, _FEW_MORE = 5, 2
_MOST_NAMED = 8
_PRESENTATION = re.compile(
    r"sort.*|order_?by|ordering|display|style|layout|theme|skin|print.*|limit|per_?page|page_?size"
)
_WORD = re.compile(r"\w+")


class _Kind(Enum):
    ID = auto()
    PAGING = auto()
    # It sets a value that its page has not had yet.
    FIRST = auto()
    # It is nofollow, sorts or styles, respells a known link, or carries the way back to its page.
    MARKED = auto()
    # It only combines values that have been tried.
    COMBINED = auto()


_FOLLOWED = (_Kind.ID, _Kind.PAGING)


@dataclass(slots=True)
class _Family:
    credit: int = _SAMPLES
    size: int = 0
    has_had_news: bool = False
    held: deque[str] = field(default_factory=deque)


class _Sample(NamedTuple):
    kind: _Kind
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
        self._visits = visits
        self._start_url = start_url
        self._novelty = Novelty()
        self._families = defaultdict[Hashable, _Family](_Family)
        self._tried: set[int] = set()
        self._curbed = Counter[str]()
        # The links that the walk has yet to reach, held back or not.
        self.samples: dict[str, _Sample] = {}
        # Those that were held back and may now be fetched. The caller empties it.
        self.released: dict[str, None] = {}
        # Those that a sitemap lists.
        self.listed: set[str] = set()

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
        self._curbed.update(
            sorted(_names(query_of(url).terms - query_of(without_tracking(url)).terms))
        )

    def pass_over(self, url: str) -> bool:
        """Note that the walk has reached a link with no answer. Return whether it was held back."""
        sample = self.samples.pop(url)
        held = sample.family.held
        if held and held[0] == url:
            held.popleft()
            self._curbed.update(sorted(sample.names))
            return True
        self._allow(sample.family, _FEW_MORE)
        return False

    def judge(self, visit: Visit, links: Sequence[str], new_links: Sequence[str]) -> Verdict:
        """Weigh a fetched page, and sort out the new links that would be followed from it."""
        sample = self.samples.get(visit.url)
        if sample is None and "?" not in "".join(new_links):
            return Verdict(False, set())
        page, here = StoredPage(self._db, visit), query_of(visit.final_url or visit.url)
        is_copy = is_barren = False
        if sample and not visit.is_success:
            self._allow(sample.family, _FEW_MORE)
        elif sample:
            is_barren, is_copy = self._weigh(page, sample, links, new_links)
            if is_copy:
                self._curbed.update(sorted(sample.names))
        is_dead_end = is_barren and sample is not None and sample.kind is not _Kind.FIRST
        held = set()
        for url in new_links:
            if "?" in url and url not in self.listed:
                kind = self._kind_of(url, page)
                if (kind is _Kind.FIRST and is_barren) or (kind is _Kind.PAGING and is_dead_end):
                    kind = _Kind.COMBINED
                if not self._admit(url, kind, here, is_barren):
                    held.add(url)
        self.samples.pop(visit.url, None)
        return Verdict(is_copy, held)

    def sure_links(self, visit: Visit, urls: Iterable[str]) -> list[str]:
        """Return those of a page's links that seem to be no variants, ahead of the walk."""
        page = StoredPage(self._db, visit)
        return [url for url in urls if "?" not in url or self._kind_of(url, page) in _FOLLOWED]

    def _kind_of(self, url: str, page: StoredPage) -> _Kind:
        link, here = query_of(url), query_of(page.visit.final_url or page.visit.url)
        is_same_page = link.page == here.page
        if is_same_page and link.settings == here.settings and link.paging - here.paging:
            return _Kind.PAGING
        # Another view of a known item, such as a file as it was at this commit.
        is_carried = link.ids == here.ids and not is_same_page
        if link.ids and (is_carried or self._wider_view(url, in_folders=True)):
            sample = self.samples.get(page.visit.url)
            if (sample and sample.kind is _Kind.MARKED) or _is_nofollow(url, page):
                return _Kind.MARKED
        is_respelled = "&" in url or url.endswith(("=", "?"))
        if is_respelled and hash(link) in self._tried:
            return _Kind.MARKED
        terms = link.terms - here.terms if is_same_page else link.terms
        new = {term for term in terms if _key_of(link, term) not in self._tried}
        if not link.settings or any(is_id(name) for name, _ in new):
            return _Kind.ID
        if new & link.paging:
            return _Kind.PAGING
        step = _step(here, link)
        if _restyles(step) or _leads_back(step, here) or _is_nofollow(url, page):
            return _Kind.MARKED
        return _Kind.FIRST if new or len(link.terms) == 1 else _Kind.COMBINED

    def _wider_view(self, url: str, *, in_folders: bool = False) -> str | None:
        """Return a known URL with just this id: in a folder above, or else on the same path."""
        path, _, query = url.partition("?")
        pair = next((p for p in query.split("&") if is_id(p.partition("=")[0].lower())), None)
        parts = path.rstrip("/").split("/")
        folders = ("/".join(parts[:end]) for end in range(4, len(parts) + (not in_folders)))
        above = (f"{folder}{end}?{pair}" for folder in folders for end in ("", "/"))
        return next((each for each in above if each != url and hash(each) in self._tried), None)

    def _admit(self, url: str, kind: _Kind, here: Query, is_barren: bool) -> bool:
        link = query_of(url)
        if kind not in (_Kind.MARKED, _Kind.COMBINED):
            self._tried.update(_key_of(link, term) for term in link.terms)
            self._tried.update((hash(link), hash(url)))
        if kind in _FOLLOWED:
            return True
        step = _step(here, link) or link.terms
        names = _names(step)
        if kind is _Kind.COMBINED:
            # Whatever a barren page offers to combine shares one family.
            is_further = is_barren and link.page == here.page and not step <= link.paging
            family = self._families[link.page, None if is_further else names]
        else:
            # What a link does to its own page, it does on every page. A word names an action.
            place = None if link.page == here.page else _branch(here.path, link.path)
            words = frozenset(value for _, value in step if value.isalpha() and not _restyles(step))
            family = self._families[kind, place, names, words]
        family.size += 1
        self.samples[url] = _Sample(
            kind, family, names, self._wider_view(url) if link.ids else None
        )
        # A family's later links may differ from its first, so ever fewer of them are tried too.
        is_spot_check = kind is not _Kind.COMBINED and family.size.bit_count() == 1
        if family.credit:
            family.credit -= 1
        elif not is_spot_check:
            family.held.append(url)
            return False
        return True

    def _reward(self, family: _Family, multiplies: bool) -> None:
        # The first of any kind of page has something new, if only its heading.
        self._allow(family, _MANY_MORE if family.has_had_news and not multiplies else _FEW_MORE)
        family.has_had_news = True

    def _allow(self, family: _Family, count: int) -> None:
        family.credit += count
        while family.credit and family.held:
            family.credit -= 1
            self.released[family.held.popleft()] = None

    def _weigh(
        self, page: StoredPage, sample: _Sample, links: Sequence[str], new_links: Sequence[str]
    ) -> tuple[bool, bool]:
        """Credit a sample's family. Return whether the page is barren, and whether it is a copy."""
        here = query_of(page.visit.url)
        multiplies = sample.kind is not _Kind.FIRST and _multiplies(here, links)
        if any(self._leads_on(url, page) for url in new_links):
            self._reward(sample.family, multiplies)
            return False, False
        novelty = self._novelty
        novelty.trim()
        parent = self._read(page.visit.parent_url or self._start_url)
        if sample.wider_view:
            parent = self._read(sample.wider_view)
        is_disowned = _is_disowned(page, parent, self._start)
        has_new_title = novelty.read_title(page, parent)
        if multiplies:
            # Such a page repeats its settings in ever new lines, so only new words count.
            own = {word for _, value in here.terms for word in _WORD.findall(value.lower())}
            has_news = page.has_text and bool(novelty.new_words(page, self._frame_of(here)) - own)
        elif is_disowned or (
            sample.kind is _Kind.MARKED and not _may_be_an_id(here, sample.family)
        ):
            # Known words in a new order may be a breadcrumb trail, on a page that is an action.
            is_item = sample.kind is _Kind.FIRST or _may_be_an_id(here, sample.family)
            has_news = has_new_title or (is_item and novelty.has_new_paragraph(page))
            has_news = has_news or bool(novelty.new_words(page))
        else:
            has_news = has_new_title or bool(novelty.new_lines(page))
        is_repeated = sample.kind is not _Kind.FIRST and not novelty.new_lines(page)
        is_copy = not has_news and (is_disowned or is_repeated)
        novelty.read(page)
        # With no sign against them, all first values are tried, however many bring nothing.
        if has_news or (sample.kind is _Kind.FIRST and not is_copy):
            self._reward(sample.family, multiplies)
        return not has_news, is_copy

    def _read(self, url: str) -> StoredPage:
        """Return a page that the walk has passed, and have its content count as known."""
        page = StoredPage(self._db, self._visits.by_url(url))
        if not self._novelty.has_read(url):
            self._novelty.read(page)
        return page

    def _leads_on(self, url: str, page: StoredPage) -> bool:
        """Tell whether a new link is to another page, and not to one more variant."""
        if "?" not in url:
            return True
        kind = self._kind_of(url, page)
        is_elsewhere = query_of(url).path != query_of(page.visit.url).path
        return kind is _Kind.ID or (kind is _Kind.FIRST and is_elsewhere)

    @cached_property
    def _start(self) -> StoredPage:
        return StoredPage(self._db, self._visits.by_url(self._start_url))

    def _frame_of(self, here: Query) -> StoredPage | None:
        """Return the start page, whose counters are on every page, unless it is this very list."""
        start = query_of(self._start.visit.final_url or self._start_url)
        return None if start.path == here.path else self._start


def respelled(urls: Sequence[str], visits: Visits) -> set[str]:
    """Return those of these URLs that hold a session's id, or that the run has in another order."""
    met: set[int] = set()
    if any("&" in url for url in urls):
        met = {hash(query_of(v.url)) for some in visits.labelled() for v in some if "&" in v.url}
    return {url for url in urls if has_session(url) or ("&" in url and hash(query_of(url)) in met)}


def _key_of(link: Query, term: Term) -> int:
    return hash((link.path if is_id(term[0]) else link.page, term))


def _branch(here: str, path: str) -> str:
    """Return a path as far as the first part in which it differs from the page's own."""
    parts = path.split("/")
    differing = (n for n, pair in enumerate(zip_longest(parts, here.split("/"))) if ne(*pair))
    return "/".join(parts[: next(differing, len(parts)) + 1])


def _step(here: Query, link: Query) -> frozenset[Term]:
    """Return what a link sets, beside what it takes over from the page that it is on."""
    return link.terms - here.terms if link.page == here.page else link.settings


def _names(terms: Iterable[Term]) -> frozenset[str]:
    return frozenset(name or "?" for name, _ in terms)


def _may_be_an_id(query: Query, family: _Family) -> bool:
    """Tell whether a query has one value, and not a word that other pages are given too."""
    if len(query.settings) != 1 or query.ids:
        return False
    [(_, value)] = query.settings
    return not value.isalpha() or family.size == 1


def _restyles(step: Iterable[Term]) -> bool:
    return any(_PRESENTATION.fullmatch(name) for name, _ in step)


def _leads_back(step: Iterable[Term], here: Query) -> bool:
    paths = (here.path, here.path.removeprefix(origin_text(here.path)))
    return any(value.partition("?")[0] in paths for _, value in step)


def _is_nofollow(url: str, page: StoredPage) -> bool:
    return page.signs.is_nofollow or url in page.signs.nofollow_links


def _multiplies(here: Query, links: Iterable[str]) -> bool:
    """Tell whether a page offers to combine its own settings with several others."""
    varied: set[str] = set()
    extended = 0
    for link in (query_of(url) for url in links if url.startswith(f"{here.path}?")):
        if link.settings & here.settings:
            varied |= _names(link.settings - here.settings)
            extended += link.settings > here.settings
    return len(varied) > 1 or extended > 1


def _is_disowned(page: StoredPage, parent: StoredPage, start: StoredPage) -> bool:
    """Tell whether a page says that it is not the one to keep, or only reorders its parent."""
    visit = page.visit
    own = [url.partition("#")[0] for url in (visit.url, visit.final_url) if url]
    if visit.canonical and visit.canonical not in own:
        return True
    # Some sites say so of all their pages.
    if page.signs.is_noindex and not (parent.signs.is_noindex and start.signs.is_noindex):
        return True
    return page.lines != parent.lines and sorted(page.lines) == sorted(parent.lines)
