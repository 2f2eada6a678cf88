"""Recognise the further URLs of a page, so that `documents` gives each page once."""

import re

from marshal_crawl.model.queries import leads_back, query_of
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
        if "?" in url and visit.parent_url:
            # A sign-in names the page that it was reached from, or in place of.
            terms = query_of(visit.final_url or visit.url).settings
            if any(leads_back(terms, query_of(each)) for each in (visit.url, visit.parent_url)):
                keys.add(hash((visit.text_hash, _plain(without_query(url)))))
        is_known = not self._seen.isdisjoint(keys)
        self._seen |= keys
        return is_known


def _plain(url: str) -> str:
    """Return a URL without what servers commonly let vary, such as a last slash."""
    return _SPELLING.sub("", url.lower())
