"""Recognise the further URLs of a page, so that `documents` gives each page once."""

import re

from marshal_crawl.model.urls import without_query
from marshal_crawl.store.pages.visits import Visit

_SPELLING = re.compile(r"^https?://(?:www\.)?|/(?:(?:index|default)\.\w+)?(?=\?|$)")


class Copies:
    """Takes a run's pages in breadth-first order, so the same one is kept on every run.

    An address alone proves nothing, as sites name wrong canonical URLs. Nor does equal text, as
    pages may differ in a picture alone. A copy has both.
    """

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def is_copy(self, visit: Visit) -> bool:
        """Tell whether an earlier page had this one's text and address, and remember them."""
        if visit.text_hash is None:
            return False
        url = _plain(visit.final_url or visit.url)
        keys = {
            hash((visit.text_hash, url)),
            hash((visit.text_hash, _plain(visit.canonical or url))),
            # A query that changes no byte means nothing.
            hash((visit.text_hash, without_query(url), visit.md5)),
        }
        is_known = not self._seen.isdisjoint(keys)
        self._seen |= keys
        return is_known


def _plain(url: str) -> str:
    """Return a URL without what servers commonly let vary, such as a last slash."""
    return _SPELLING.sub("", url.lower())
