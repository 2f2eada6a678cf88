"""Handing out a crawl's clues, each once, the longest-waiting first."""

from collections import deque

from marshal_crawl.model.clues import Clue
from marshal_crawl.store.database import Database
from marshal_crawl.store.due import due_clues

_AT_ONCE = 256


class ClueQueue:
    def __init__(self, db: Database, theme: str, crawl_id: int, width: int) -> None:
        self._db = db
        self._theme = theme
        self._crawl_id = crawl_id
        # With no limit, this starts below 0 and never gets there.
        self._left = width
        self._ahead: deque[Clue] = deque()
        self._last: Clue | None = None
        self._is_drained = False

    def take(self, has_none: bool) -> Clue | None:
        if self._left == 0:
            return None
        if not self._ahead and not self._is_drained:
            self._ahead += due_clues(self._db, self._theme, self._crawl_id, self._last, _AT_ONCE)
            self._is_drained = not self._ahead
        if not self._ahead:
            return None
        self._left -= 1
        self._last = self._ahead.popleft()
        return self._last

    def may_have_more(self) -> bool:
        """No other process adds to it."""
        return False

    def look_again(self) -> None:
        self._is_drained = False
