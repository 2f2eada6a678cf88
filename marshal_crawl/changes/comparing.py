"""Whether two versions of a page differ for a reader, and how."""

from collections.abc import Collection
from functools import cached_property

from marshal_crawl.extract.html import Html
from marshal_crawl.extract.text import Text, is_html
from marshal_crawl.model.answer import Answer
from marshal_crawl.model.unsafe import UNSAFE_MARK
from marshal_crawl.model.urls import keep_parameters
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.database import Database
from marshal_crawl.store.versions import Version
from marshal_crawl.store.visits import read_links


class Reading:
    """A version as a reader sees it. Nothing is read or parsed before it is asked for."""

    def __init__(self, db: Database, version: Version) -> None:
        self._db = db
        self.version = version

    @cached_property
    def text(self) -> str | None:
        """None for a binary body."""
        # A first harvest compares nothing, and does not pay for this import.
        from marshal_crawl.extract.nesting import is_too_deep
        from marshal_crawl.extract.visible import visible_text

        if self.version.rendered is not None:
            return read_body(self._db, self.version.rendered).decode()
        if self._source is None:
            return None
        is_readable = self._is_html and not is_too_deep(self._source)
        return visible_text(self._source) if is_readable else self._source.decode()

    @cached_property
    def links(self) -> list[str]:
        version = self.version
        if version.links is not None:
            return [url.removesuffix(UNSAFE_MARK) for url in read_links(self._db, version.links)]
        if version.rendered is not None:
            return []
        # A run that follows no links stores none.
        if self._source is not None and self._is_html and 200 <= version.status < 300:
            return Html(Text(self._source, "utf-8", version.url), version.url).links()
        return []

    @cached_property
    def _source(self) -> bytes | None:
        return None if self.version.text is None else read_body(self._db, self.version.text)

    @cached_property
    def _is_html(self) -> bool:
        answer = Answer("", headers=[("content-type", self.version.content_type or "")])
        return self._source is not None and is_html(answer, self._source)


def has_changed(db: Database, old: Version, new: Version, keys: Collection[str] | None) -> bool:
    """`keys` are the query parameters that count in a link, if not all do."""
    if (old.status, old.title) != (new.status, new.title):
        return True
    if old.text is None or new.text is None:
        return old.body != new.body
    is_same_source = (old.text, old.rendered) == (new.text, new.rendered)
    if is_same_source and (old.links == new.links or (old.url == new.url and not new.rendered)):
        return False
    before, after = Reading(db, old), Reading(db, new)
    are_links_equal = old.links is not None and old.links == new.links
    if not are_links_equal and _targets(before, keys) != _targets(after, keys):
        return True
    return before.text != after.text


def _targets(page: Reading, keys: Collection[str] | None) -> set[str]:
    return set(page.links) if keys is None else {keep_parameters(url, keys) for url in page.links}
