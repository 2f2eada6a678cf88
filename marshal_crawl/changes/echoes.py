"""Tell a round's edited pages from the lists and variants that only echo them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from marshal_crawl.changes.compare import ReadableVersion
from marshal_crawl.changes.difference import Block, Difference
from marshal_crawl.changes.entries import Entries
from marshal_crawl.changes.template import Frame
from marshal_crawl.extract.html import signs_of
from marshal_crawl.model.queries import is_sign_in_for, query_of
from marshal_crawl.model.urls import without_query
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.visits import read_links, visits_by_id

# Pages are read again and compared in pairs. Nobody reads a longer report from its top.
_MOST_COMPARED = 200


class OwnChange(NamedTuple):
    """What is left of a page's change without the template's."""

    blocks: list[Block]
    # Whether its status, title or bytes have changed, which no other page's edit does.
    is_sure: bool


class Echoes:
    """Pages are named by their visits' ids. Methods yield where others may have a turn."""

    def __init__(
        self,
        db: Database,
        changed: Mapping[int, OwnChange],
        new: Sequence[int],
        difference_of: Callable[[int], Difference],
    ) -> None:
        self.edited: list[int] = []
        self.lists: list[int] = []
        # The variants and redirects that get no line.
        self.quiet: set[int] = set()
        self._db = db
        self._changed = changed
        self._new = new
        self._difference_of = difference_of

    def find_lists(self, links_within: Set[int]) -> Iterator[None]:
        """Sort the changed pages. `links_within` are the blocks that link into the site."""
        changed = self._changed
        compared = [page for page in changed if changed[page].blocks][:_MOST_COMPARED]
        some = [*list(changed)[:_MOST_COMPARED], *self._new[:_MOST_COMPARED]]
        entries = Entries(visits_by_id(self._db, some), changed)
        for page in compared if len(some) > 1 else ():
            entries.read(page, self._difference_of(page), changed[page].blocks)
            yield
        with_entries, sure_lists = entries.lists(), entries.sure_lists()
        lists = {
            page
            for page, change in changed.items()
            if not (change.is_sure or any(block.is_reworded for block in change.blocks))
            and (page in with_entries or any(b.key in links_within for b in change.blocks))
        }
        with_words = defaultdict[int, list[int]](list)
        for page, change in changed.items():
            for words in {block.words for block in change.blocks if block.words}:
                with_words[words].append(page)
        quoted, quoting = set[int](), set[int]()
        for group in {tuple(ids) for ids in with_words.values() if 1 < len(ids) <= _MOST_COMPARED}:
            source, others = self._source_of(group)
            quoting.update(others)
            quoted.update([source] if others and source not in sure_lists else [])
            yield
        # An edit may bring links too, such as one to the page's history.
        quoted |= entries.subjects()
        lists = (lists - quoted) | quoting
        unsure = [p for p in changed if p not in lists and not changed[p].is_sure][:_MOST_COMPARED]
        yield from self._find_excerpts(unsure, lists)
        self.edited = sorted((p for p in changed if p not in lists), key=lambda p: p not in quoted)
        self.lists = [page for page in changed if page in lists]

    def find_quiet(self, variants: set[int]) -> Iterator[None]:
        """Find the pages that tell nothing but what another's line does. No variant is new."""
        self.quiet.update(variants.intersection(self._new))
        self.edited.sort(key=variants.__contains__)
        pages = [page for page in (*self.edited, *self.lists) if self._changed[page].blocks]
        varying = [page for page in pages if page in variants]
        told = []
        for page in [each for each in pages if varying and each not in variants][:_MOST_COMPARED]:
            told.append(self._words_of(page))
            yield
        for page in varying:
            words = self._words_of(page)
            if not words or any(words <= each or (each and words >= each) for each in told):
                self.quiet.add(page)
            told += [words] if words and len(told) < 2 * _MOST_COMPARED else []
            yield
        visits = visits_by_id(self._db, list(self._changed))
        with_line = {visit.url for visit in visits if visit.id not in self.quiet}
        for visit in (each for each in visits if each.final_url != each.url):
            was_at = self._difference_of(visit.id).old.version.url
            if is_sign_in_for(visit.url, was_at) and is_sign_in_for(visit.url, visit.final_url):
                self.quiet.add(visit.id)
            elif was_at != visit.final_url:
                self.quiet.discard(visit.id)
            elif visit.final_url in with_line:
                self.quiet.add(visit.id)
            yield

    def _words_of(self, page: int) -> frozenset[tuple[bool, str]]:
        return self._difference_of(page).changed_words(self._changed[page].blocks)

    def _find_excerpts(self, pages: list[int], lists: set[int]) -> Iterator[None]:
        """Add to the lists the pages that show another's edit, or else are feeds or tools.

        The former link to that page, and have all its changed words and more.
        """
        found, tools = {}, []
        for page in pages if len(pages) > 1 or self._new else ():
            if (new := self._difference_of(page).new).is_xml:
                lists.add(page)
                continue
            links = set(map(without_query, new.links)) - {without_query(new.version.url)}
            # A page does not quote its own export.
            found[page] = new.version.url if new.is_html else "", self._words_of(page), links
            tools += [page] if _is_a_tool(new) else []
            yield
        for page, (_, words, links) in found.items():
            sources = (url for url, fewer, _ in found.values() if fewer and fewer < words)
            lists.update([] if links.isdisjoint(sources) else [page])
        lists.update(tools if len(tools) < len(found) else [])

    def _source_of(self, pages: Sequence[int]) -> tuple[int, list[int]]:
        """Return, of pages with the same changed words, the edited one and those that show it.

        That is the one with most links from the others, unless they are a menu's. A feed or an
        export has no title, and a list has more links than its items.
        """
        visits = visits_by_id(self._db, pages)
        links = {visit.id: set(read_links(self._db, visit.links)) for visit in visits}
        quoting = {v.id: [n for n in links if n != v.id and v.url in links[n]] for v in visits}
        with_settings = [visit.id for visit in visits if query_of(visit.url).settings]
        plain = {query_of(visit.url).page for visit in visits if visit.id not in with_settings}
        views = {v.id for v in visits if v.id in with_settings and query_of(v.url).page in plain}
        visits = [visit for visit in visits if visit.title and visit.id not in views] or visits
        visits.sort(key=lambda visit: (-len(quoting[visit.id]), len(links[visit.id])))
        for visit in visits:
            lists = quoting[visit.id]
            if lists and not Frame(self._difference_of(lists[0]).new).links_to(visit.url):
                return visit.id, [*lists, *([] if visit.id in with_settings else with_settings)]
        return visits[0].id, quoting[visits[0].id]


def _is_a_tool(page: ReadableVersion) -> bool:
    """Tell whether a page is noindex, or else an export that a query asks for."""
    if page.source and page.is_html:
        return signs_of(page.source, page.version.url).is_noindex
    return bool(query_of(page.version.url).settings)
