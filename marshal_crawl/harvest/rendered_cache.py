"""Keep the newest rendered pages, from which later queries take their child rows.

The store has a page only as it was before its scripts ran.
"""

import zlib
from typing import NamedTuple

from marshal_crawl.extract.html import Html
from marshal_crawl.extract.text import Text
from marshal_crawl.model.limits import MB

_MOST_BYTES = 64 * MB
_ENTRY_BYTES = 500


class _Kept(NamedTuple):
    packed: bytes
    encoding: str
    url: str

    @property
    def size(self) -> int:
        return _ENTRY_BYTES + len(self.packed) + 2 * len(self.url)


class RenderedPages:
    def __init__(self) -> None:
        self._pages: dict[tuple[int, str], _Kept] = {}
        self._size = 0

    def keep(self, run_id: int, url: str, html: Html) -> None:
        kept = self._pages[run_id, url] = _Kept(
            zlib.compress(html.utf8, 1), html.encoding, html.url
        )
        self._size += kept.size
        while self._size > _MOST_BYTES and self._pages:
            self._size -= self._pages.pop(next(iter(self._pages))).size

    def get(self, run_id: int, url: str) -> Html | None:
        kept = self._pages.get((run_id, url))
        if kept is None:
            return None
        text = Text(zlib.decompress(kept.packed), "utf-8", kept.url)
        # The encoding stays the source's, since a link's query is written in it.
        text.encoding = kept.encoding
        return Html(text, kept.url)
