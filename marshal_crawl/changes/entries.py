"""Follow the entries of a round's changed lists to the pages that they are about.

An entry is a changed line that is no sentence, and links to a page that is changed or new.
"""

import re
from collections.abc import Collection, Iterable
from itertools import chain
from urllib.parse import unquote

from marshal_crawl.changes.difference import Block, Difference
from marshal_crawl.store.pages.visits import Visit

_WORD = re.compile(r"[^\W\d]+")


class Entries:
    """Pages are named by their visits' ids. Have it `read` each changed page, and then ask."""

    def __init__(self, reported: Iterable[Visit], changed: Collection[int]) -> None:
        self._reported = {visit.url: visit for visit in reported}
        self._changed = changed
        self._leads_to: dict[int, set[int]] = {}
        self._with_only_links: set[int] = set()
        self._with_only_counts: set[int] = set()
        self._may_be_subjects: set[int] = set()

    def read(self, page: int, difference: Difference, blocks: Collection[Block]) -> None:
        edits = [edit for block, edit in difference.edits if block in blocks]
        lines = (line for edit in edits for line in edit.new if not line.endswith("."))
        links = {line: urls for line in lines if (urls := difference.new.line_links.get(line))}
        entries = [
            (line, target)
            for line, urls in links.items()
            for url in urls
            if (target := self._reported.get(url) or self._reported.get(url.partition("#")[0]))
            # A page's own feed or export has no title, and a listed file is called by its name.
            and (target.title or _file_name(url) in line)
        ]
        self._leads_to[page] = {target.id for _, target in entries} - {page}
        if links and all(line in links for edit in edits for line in edit.new):
            self._with_only_links.add(page)
        has_lost_a_link = any(not came and block in blocks for block, _, came in difference.links)
        announces = any(v.id not in self._changed and _names(line, v) for line, v in entries)
        if not any(word.isalpha() for _, word in difference.changed_words(blocks)):
            self._with_only_counts.add(page)
        elif not (has_lost_a_link or announces):
            self._may_be_subjects.add(page)

    def lists(self) -> set[int]:
        """Return the pages with entries, but not a post and a category that lead to each other."""
        return {
            page
            for page in self._leads_to
            if any(page not in self._leads_to.get(other, ()) for other in self._targets_of(page))
        }

    def sure_lists(self) -> set[int]:
        """Return those that show the edits of others, even if further pages show the same."""
        return (self.lists() - self._items()) | self._with_only_links

    def subjects(self) -> set[int]:
        """Return the pages that entries lead to, and that are no lists themselves."""
        return self._items().intersection(chain.from_iterable(self._leads_to.values()))

    def _items(self) -> set[int]:
        """Return those whose entries, if any, lead to what is new of their own, as a history is."""
        return {p for p in self._may_be_subjects if self._targets_of(p).isdisjoint(self._changed)}

    def _targets_of(self, page: int) -> set[int]:
        # A thread is no list of the profile that counts its writer's posts.
        return self._leads_to[page] - self._with_only_counts


def _file_name(url: str) -> str:
    """Return as much of it as a server's listing shows."""
    return unquote(url.rstrip("/").rpartition("/")[2])[:20]


def _names(line: str, page: Visit) -> bool:
    """Tell whether a line has two words of a page's title, or its own only word is there."""
    own, title = (set(_WORD.findall(text)) for text in (line, page.title or ""))
    return len(own & title) >= min(2, len(own)) > 0
