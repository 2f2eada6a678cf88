"""Tell whether a stored page shows anything that the pages read before it did not."""

import re
from collections.abc import Set
from functools import cached_property
from typing import Any

import orjson

from marshal_crawl.changes.compare import ReadableVersion, visible
from marshal_crawl.extract.html import Signs, signs_of
from marshal_crawl.harvest.breadcrumbs import without_crumbs
from marshal_crawl.harvest.recent_set import RecentSet
from marshal_crawl.model.body import Body
from marshal_crawl.model.page import Page
from marshal_crawl.model.queries import Query, query_of
from marshal_crawl.store.bodies import PART_BYTES, read_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.baselines import Version, versions
from marshal_crawl.store.pages.visits import Visit

_REMEMBERED = 300_000
_WORD = re.compile(r"[^\W_]+")
_WITH_A_DIGIT = re.compile(r"\b(?=\w*\d)\w+")
# Timings, clocks and tokens may differ with each fetch, and the rows must not.
_NOISE = re.compile(
    r"""\b(?: \d[\d.,]{0,12} \ ? (?:[mµn]?s|(?:sec|second|min|minute)s?) | \d\d?(?::\d\d)+
        | \d+\.\d{9,} | [0-9a-f]{32,} )\b""",
    re.VERBOSE,
)
# In Markdown or HTML. Each variant has links of its own.
_MARKUP = re.compile(r"\]\([^()\s]*|<[a-z][^<>]*>")
_EMBEDDED = re.compile(
    rb"<script\b(?:[^<]++|<(?!/script))*+|\s(?:src|data)[\w-]{0,40}=[^\s>]*+", re.IGNORECASE
)
# A query's value that is a Unix time, in seconds or finer, or a random fraction.
_CACHE_BUSTER = re.compile(r"(?<=[?&;=])(?:(\d{10})(?:\d{3}|\.\d+)?|0\.\d{9,})\b")
# How far a server's clock may be from ours.
_SKEW_SECONDS = 3600
# Longer than a line that only repeats a page's settings.
_PARAGRAPH = 80


class StoredPage:
    """A page as it was stored. Nothing is read before it is asked for."""

    def __init__(self, db: Database, visit: Visit) -> None:
        self._db = db
        self.visit = visit

    @property
    def query(self) -> Query:
        return query_of(self.visit.final_url or self.visit.url)

    @cached_property
    def signs(self) -> Signs:
        if self._kept:
            is_noindex, is_nofollow, nofollow_links, images, _ = self._kept
            return Signs(is_noindex, is_nofollow, set(nofollow_links), images)
        source = self._version.source if self._version else None
        return signs_of(source or b"", self.visit.final_url or self.visit.url)

    @cached_property
    def lines(self) -> list[str]:
        """Return its text and its images. Of a page with no stored text, what stands for that."""
        visit = self.visit
        if visit.documents:
            documents = _MARKUP.sub("", read_body(self._db, visit.documents).decode())
            text = documents.replace(visit.url, "").replace("\\n", "\n").replace('"', "\n")
        elif self._kept:
            text = self._kept[-1]
        elif (version := self._version) and version.is_html and version.version.rendered is None:
            text = visible(without_crumbs(version.source or b"", visit.final_url or visit.url))
        else:
            text = (version and version.text) or ""
        if not text or len(text) > PART_BYTES:
            return [f"#{visit.md5}"]
        images = map(self._without_cache_busters, self.signs.images)
        return [*_NOISE.sub("", text).splitlines(), *images]

    @property
    def title_words(self) -> set[str]:
        return set(_WORD.findall((self.visit.title or "").lower()))

    @cached_property
    def own_words(self) -> set[str]:
        """Return the words of its query, which any page may repeat."""
        terms = query_of(self.visit.url).terms
        return {word for _, value in terms for word in _WORD.findall(value.lower())}

    @property
    def embedded(self) -> list[str]:
        """Return its scripts, sources and data attributes, which may hold what it is to show."""
        found = _EMBEDDED.findall((self._version and self._version.source) or b"")
        return [self._without_cache_busters(each.decode()) for each in found]

    @property
    def is_html(self) -> bool:
        return self._version is not None and self._version.is_html

    @property
    def is_text(self) -> bool:
        """Tell whether it came as text, and not as a file such as a PDF."""
        return self._version is not None

    @property
    def has_text(self) -> bool:
        return self.lines != [f"#{self.visit.md5}"]

    def _without_cache_busters(self, source: str) -> str:
        """Cut the numbers by which an image, such as a counter, differs on every fetch."""

        def cut(number: re.Match[str]) -> str:
            now = self._stored.fetched_at // 1000 if self._stored else 0
            is_buster = not number[1] or abs(int(number[1]) - now) <= _SKEW_SECONDS
            return "" if is_buster and number[0] not in self.visit.url else number[0]

        return _CACHE_BUSTER.sub(cut, source)

    @cached_property
    def _kept(self) -> Any:
        return self.visit.signs and orjson.loads(read_body(self._db, self.visit.signs))

    @cached_property
    def _stored(self) -> Version | None:
        return versions(self._db, [self.visit.id]).get(self.visit.id)

    @cached_property
    def _version(self) -> ReadableVersion | None:
        version = self._stored
        return ReadableVersion(self._db, version) if version and version.text else None


def signs_to_keep(page: Page) -> Body | None:
    """Return what a `StoredPage` needs in place of a body, if the page may vary or be varied."""
    url = page.answer.url
    if not (page.text and page.links and "?" in "".join([page.queued.url, *page.links])):
        return None
    is_noindex, is_nofollow, links, images = signs_of(source := page.text.read(), url)
    needs_text = "?" in page.queued.url and not page.documents
    text = visible(without_crumbs(source, url)) if needs_text else ""
    return Body(orjson.dumps([is_noindex, is_nofollow, sorted(links), images, text]))


class Novelty:
    """Remembers the titles, lines and words of the pages that it is given."""

    def __init__(self) -> None:
        self._known = RecentSet[int](_REMEMBERED)

    def has_read(self, url: str) -> bool:
        return hash(("url", url)) in self._known

    def has_read_text(self, page: StoredPage) -> bool:
        """Tell whether one page has had just these lines, in any order."""
        return hash(("text", frozenset(page.lines))) in self._known

    def read(self, page: StoredPage) -> None:
        known = self._known
        known.update((hash(("url", page.visit.url)), hash(("text", frozenset(page.lines)))))
        for line in page.lines:
            if hash(line) not in known:
                known.add(hash(line))
                known.update(hash((word,)) for word in _WORD.findall(line.lower()))

    def trim(self) -> None:
        self._known.trim()

    def read_title(self, page: StoredPage, parent: StoredPage, but: Set[str] = frozenset()) -> bool:
        """Return whether a title is new in what it adds to its parent's, unlike "Edit: Home"."""
        own, above = page.title_words - but, parent.title_words
        key = hash(frozenset(own - above))
        is_new = bool(own - above) and key not in self._known
        self._known.add(key)
        return is_new

    def new_lines(self, page: StoredPage) -> list[str]:
        return [line for line in page.lines if hash(line) not in self._known]

    def has_new_paragraph(self, page: StoredPage) -> bool:
        return any(len(line) > _PARAGRAPH for line in self.new_lines(page))

    def new_words(self, page: StoredPage, frame: StoredPage | None = None) -> set[str]:
        """Return them, except from lines that `frame` has with other numbers, such as a counter."""
        counters = {_WITH_A_DIGIT.sub("", line) for line in frame.lines} if frame else set()
        lines = (
            each for each in self.new_lines(page) if _WITH_A_DIGIT.sub("", each) not in counters
        )
        words = {word for line in lines for word in _WORD.findall(line.lower())}
        return {word for word in words if hash((word,)) not in self._known}
