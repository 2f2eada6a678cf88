"""Page through rows by `limit` and `after`."""

import re
from collections.abc import Iterable, Iterator

from marshal_crawl.model.tables import Row
from marshal_crawl.router.call import Done
from marshal_crawl.router.request import bad_request
from marshal_crawl.store.db.counters import cursor_at, place_of
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.rows import START

_CURSOR = re.compile(r"([0-9]{1,18})\.([0-9]{1,9})")
AT_LIMIT: Done = {"complete": False, "stopped": "limit"}


class Paging:
    """A place among rows that come in groups, such as the child rows of each page."""

    def __init__(self, db: Database, after: str | None, limit: int | None) -> None:
        match = _CURSOR.fullmatch("0.0" if after is None else after)
        if not match:
            raise bad_request("after must be the cursor of an earlier done reply.")
        # The last group that was sent whole, and how many rows of the next one were dealt with.
        self.after = place_of(db, int(match[1])) + START
        self._db = db
        self._offset = int(match[2])
        self._left = -1 if limit is None else limit
        self.has_more = False

    @property
    def is_full(self) -> bool:
        return self._left == 0

    def take(self, groups: Iterable[tuple[int, Iterable[Row | None]]]) -> Iterator[Row | None]:
        """Yield the rows up to the limit.

        `groups` must start behind `after`. The Nones are rows passed over.
        """
        for group, rows in groups:
            if rows and self._left < 0 and not self._offset:
                yield from rows
                self.after = group
                continue
            position = -1
            for position, row in enumerate(rows):
                if row is None or position < self._offset:
                    yield None
                elif self._left:
                    self._left -= 1
                    yield row
                else:
                    self._offset, self.has_more = position, True
                    return
            if position < 0:
                yield None
            self.after, self._offset = group, 0

    def done(self) -> Done:
        cursor = f"{cursor_at(self._db, self.after - START)}.{self._offset}"
        return {"cursor": cursor, **(AT_LIMIT if self.has_more else {})}
