"""Compare two versions of a page as a reader sees them."""

import re
from collections import Counter
from collections.abc import Collection
from difflib import unified_diff
from functools import cached_property
from itertools import islice

from marshal_crawl.changes.pdfs import is_restamped_pdf, stored_pdf_text
from marshal_crawl.extract.html import Html
from marshal_crawl.extract.text import Text, is_html
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.unsafe import UNSAFE_MARK
from marshal_crawl.model.urls import keep_parameters, without_tokens
from marshal_crawl.store.bodies import are_equal, read_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.baselines import Version
from marshal_crawl.store.pages.visits import read_links

_PARTICULAR = re.compile(r"[\d/]")
# difflib's time can grow with the square of this.
_MOST_LINES = 3000


class ReadableVersion:
    """A version as a reader sees it. Nothing is read or parsed before it is asked for."""

    def __init__(self, db: Database, version: Version) -> None:
        self._db = db
        self.version = version

    @cached_property
    def text(self) -> str | None:
        """Return the text, or None for a binary body other than a PDF with text."""
        if self.version.rendered is not None:
            return read_body(self._db, self.version.rendered).decode()
        if self.source is None:
            return stored_pdf_text(self._db, self.version)
        return _visible(self.source) if self._is_html else self.source.decode()

    @cached_property
    def links(self) -> list[str]:
        version = self.version
        if version.links is not None:
            return [url.removesuffix(UNSAFE_MARK) for url in read_links(self._db, version.links)]
        if version.rendered is not None:
            return []
        # A run that follows no links stores none.
        if self.source is not None and self._is_html and 200 <= version.status < 300:
            return Html(Text(self.source, "utf-8", version.url), version.url).links()
        return []

    @cached_property
    def source(self) -> bytes | None:
        return None if self.version.text is None else read_body(self._db, self.version.text)

    @cached_property
    def _is_html(self) -> bool:
        answer = FetchResult("", headers=[("content-type", self.version.content_type or "")])
        return self.source is not None and is_html(answer, self.source)


def has_changed(db: Database, old: Version, new: Version, keys: Collection[str] | None) -> bool:
    """`keys` are the query parameters that count in a link, if not all do."""
    if (old.status, old.title) != (new.status, new.title):
        return True
    if old.text is None or new.text is None:
        return not (are_equal(db, old.body, new.body) or is_restamped_pdf(db, old, new))
    is_same_source = (old.text, old.rendered) == (new.text, new.rendered)
    if is_same_source and (old.links == new.links or (old.url == new.url and not new.rendered)):
        return False
    before, after = ReadableVersion(db, old), ReadableVersion(db, new)
    are_links_equal = old.links is not None and old.links == new.links
    if not are_links_equal and _targets(before, keys) != _targets(after, keys):
        return True
    return before.text != after.text


def _targets(page: ReadableVersion, keys: Collection[str] | None) -> set[str]:
    if keys is None:
        return set(map(without_tokens, page.links))
    return {keep_parameters(url, keys) for url in page.links}


def wording(source: bytes | None) -> list[str] | None:
    """A page's words, without the times, references and paths that a notice differs in."""
    if source is None:
        return None
    return [word for word in _visible(source).split() if not _PARTICULAR.search(word)]


def _visible(source: bytes) -> str:
    # A first harvest compares nothing, and does not pay for this import.
    from marshal_crawl.extract.tree import is_too_deep
    from marshal_crawl.extract.visible import visible_text

    return source.decode() if is_too_deep(source) else visible_text(source)


def text_diff(old: str, new: str) -> str:
    """Unified, with no file names. Of long texts only the lines removed, then those added."""
    before, after = old.splitlines(), new.splitlines()
    if max(len(before), len(after)) <= _MOST_LINES:
        return "\n".join(islice(unified_diff(before, after, n=1, lineterm=""), 2, None))
    removed, added = Counter(before) - Counter(after), Counter(after) - Counter(before)
    return "\n".join(
        [*(f"-{line}" for line in removed.elements()), *(f"+{line}" for line in added.elements())]
    )
