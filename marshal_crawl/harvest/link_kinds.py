"""Tell from a link's query, and from the links before it, how likely it is to be a variant."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from enum import Enum, auto
from itertools import zip_longest
from operator import ne

from marshal_crawl.harvest.novelty import StoredPage
from marshal_crawl.model.queries import (
    Query,
    Term,
    acts,
    is_id,
    leads_back,
    names_of,
    query_of,
    restyles,
)

# A parameter that takes more words than this names things, and not actions.
_MOST_ACTIONS = 12


class LinkKind(Enum):
    ID = auto()
    PAGING = auto()
    # It has a new id beside settings, which may name the page too, or an action on it.
    ITEM = auto()
    # It sets a value that its page has not had yet.
    FIRST = auto()
    # It is nofollow, sorts, styles or exports, respells a known link, or carries the way back.
    MARKED = auto()
    # It only combines values that have been tried.
    COMBINED = auto()
    # It edits or deletes a page that has a link of its own. Even a sample may lock that page.
    ACTION = auto()


ALWAYS_FOLLOWED = (LinkKind.ID, LinkKind.PAGING)


class LinkKinds:
    """Remembers the values that a walk's links have set."""

    def __init__(self, is_tool: Callable[[StoredPage], bool]) -> None:
        self._is_tool = is_tool
        self._tried: set[int] = set()
        self._actions = defaultdict[Hashable, set[frozenset[str]]](set)

    def kind_of(self, url: str, page: StoredPage, *, page_is_marked: bool) -> LinkKind:
        link, here = query_of(url), page.query
        is_same_page = link.page == here.page
        if acts(link.settings) and (
            (is_same_page and link.ids) or self.has_bare_id(link) or _is_nofollow(url, page)
        ):
            return LinkKind.ACTION
        if is_same_page and link.settings == here.settings and link.paging - here.paging:
            return LinkKind.PAGING
        # Another view of a known item, such as a file as it was at this commit.
        is_carried = link.ids == here.ids and not is_same_page
        is_view = link.ids and (is_carried or self.wider_view(url, in_folders=True))
        if is_view and (page_is_marked or _is_nofollow(url, page)):
            return LinkKind.MARKED
        is_respelled = ("&" in url or url.endswith(("=", "?"))) and hash(link) in self._tried
        if is_respelled or (here.settings and link.exports(here)):
            return LinkKind.MARKED
        if not link.settings:
            return LinkKind.ID
        terms = link.terms - here.terms if is_same_page else link.terms
        new = {term for term in terms if _key_of(link, term) not in self._tried}
        if is_same_page and new & link.paging:
            return LinkKind.PAGING
        if new & link.paging or any(is_id(name) for name, _ in new):
            return LinkKind.ITEM
        step = step_of(link, here)
        # A site that is nofollow all over says nothing against any one value.
        is_nofollow = self._is_tool(page) or url in page.signs.nofollow_links
        if restyles(step) or leads_back(step, here) or is_nofollow:
            return LinkKind.MARKED
        return LinkKind.FIRST if new or len(link.terms) == 1 else LinkKind.COMBINED

    def note(self, url: str, kind: LinkKind) -> None:
        """Count a link's values as tried, unless it is of a kind that is seldom followed."""
        if kind not in (LinkKind.MARKED, LinkKind.COMBINED):
            link = query_of(url)
            self._tried.update(_key_of(link, term) for term in link.terms)
            self._tried.update((hash(link), hash(url)))

    def has_bare_id(self, query: Query) -> bool:
        """Tell whether a link has had this query's id and nothing else."""
        bare = query._replace(paging=frozenset(), settings=frozenset())
        return bool(query.ids) and hash(bare) in self._tried

    def wider_view(self, url: str, *, in_folders: bool = False) -> str | None:
        """Return a known URL with just this id: in a folder above, or else on the same path."""
        path, _, query = url.partition("?")
        pair = next((p for p in query.split("&") if is_id(p.partition("=")[0].lower())), None)
        parts = path.rstrip("/").split("/")
        folders = ("/".join(parts[:end]) for end in range(4, len(parts) + (not in_folders)))
        above = (f"{folder}{end}?{pair}" for folder in folders for end in ("", "/"))
        return next((each for each in above if each != url and hash(each) in self._tried), None)

    def family_of(self, link: Query, kind: LinkKind, here: Query, is_barren: bool) -> Hashable:
        """Return what is equal for the links that do the same."""
        step = step_of(link, here)
        if kind is LinkKind.COMBINED and is_barren and link.hands_on(here):
            return kind, names_of(step)
        if kind is LinkKind.COMBINED:
            # Whatever a barren page offers to combine shares one family.
            is_further = is_barren and link.page == here.page and not step <= link.paging
            return link.page, None if is_further else names_of(step)
        # What a link does to its own page, it does on every page. A word names an action.
        place = None if link.page == here.page else _branch(here.path, link.path)
        family, words = (kind, place, names_of(step)), _words_of(step, here)
        if len(link.terms) > 1:
            if len(actions := self._actions[family]) < _MOST_ACTIONS:
                actions.add(words)
            if words not in actions:
                return family
        return family, words


def step_of(link: Query, here: Query) -> frozenset[Term]:
    """Return what a link sets, beside what it takes over from the page that it is on."""
    is_same = link.page == here.page or link.exports(here)
    return (link.terms - here.terms if is_same else link.settings) or link.terms


def _words_of(step: frozenset[Term], here: Query) -> frozenset[str]:
    """Return the single words that a link sets, but for the name of the page that it is on."""
    if restyles(step):
        return frozenset()
    own = {here.path.rstrip("/").rpartition("/")[2], *(value for _, value in here.ids)}
    values = Counter(name for name, _ in step)
    return frozenset(value for name, value in step if value.isalpha() and values[name] == 1) - own


def _key_of(link: Query, term: Term) -> int:
    return hash((link.path if is_id(term[0]) else link.page, term))


def _branch(here: str, path: str) -> str:
    """Return a path as far as the first part in which it differs from the page's own."""
    parts = path.split("/")
    differing = (n for n, pair in enumerate(zip_longest(parts, here.split("/"))) if ne(*pair))
    return "/".join(parts[: next(differing, len(parts)) + 1])


def _is_nofollow(url: str, page: StoredPage) -> bool:
    return page.signs.is_nofollow or url in page.signs.nofollow_links
