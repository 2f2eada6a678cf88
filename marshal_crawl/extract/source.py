"""Putting back what the parser changes in an element's source text."""

import re
from bisect import bisect_left

from marshal_crawl.extract.anchors import anchor_end


class Source:
    """Finds elements in a page's text. They must be asked for in document order."""

    def __init__(self, utf8: bytes) -> None:
        self._original = utf8.decode()
        self._parsed = self._original.replace("\r\n", "\n").replace("\r", "\n")
        pairs = re.finditer("\r\n", self._original)
        self._shortened_at = [pair.start() - count for count, pair in enumerate(pairs)]
        self._position = 0

    def exact(self, raw: str, *, to_anchor_end: bool = False) -> str:
        """The element with its own line ends; `to_anchor_end` ends it where a browser would."""
        start = self._parsed.find(raw, self._position)
        if start < 0:
            # Giving up keeps a page of such elements from taking quadratic time.
            self._position = len(self._parsed)
            return raw
        self._position = start + 1
        end = start + len(raw)
        if to_anchor_end:
            end = anchor_end(self._parsed, start, end)
        return self._original[self._offset(start) : self._offset(end)]

    def _offset(self, position: int) -> int:
        return position + bisect_left(self._shortened_at, position)
