"""Give out rising numbers, and turn places in a log or a table into cursors for readers.

A cursor is a place plus the store's own random base, so that another store can refuse it.
"""

import random

from marshal_crawl.errors import BadInput
from marshal_crawl.store.db.database import Database

_PLACES = 10**11
_ADD = """INSERT INTO counter (name, value) VALUES (?, ?)
    ON CONFLICT (name) DO UPDATE SET value = counter.value + excluded.value"""


def take_number(db: Database, name: str) -> int:
    """Return a number that was never given out. Others wait for it until the transaction ends."""
    db.execute(_ADD, (name, 1))
    return last_number(db, name)


def count_at_commit(db: Database, name: str, count: int) -> None:
    """Raise a counter in commit order, so that no other transaction waits for this one."""
    db.execute_last(_ADD, [(name, count)])


def next_serial(db: Database) -> int:
    """Return a number above those of the site's earlier transactions, whatever any clock says."""
    serial = last_number(db, "visit") + 1
    count_at_commit(db, "visit", 1)
    return serial


def last_number(db: Database, name: str) -> int:
    return db.scalar("SELECT value FROM counter WHERE name = ?", (name,)) or 0


def new_cursor_base() -> int:
    """Return a base that keeps each cursor exact in JavaScript and in a spreadsheet."""
    return random.SystemRandom().randrange(1000, 10_000) * _PLACES


def cursor_at(db: Database, place: int) -> int:
    return db.cursor_base + place


def place_of(db: Database, cursor: int, end: int = _PLACES) -> int:
    """Return the place that a reader's cursor names. A plain place, such as 0, names itself.

    Taking another store's cursor would make the reader miss all that lies before it.
    """
    place = cursor if cursor < _PLACES else cursor - db.cursor_base
    if not 0 <= place < _PLACES:
        cause = "is from another store"
    elif place > end:
        cause = (
            f"is past the end of the log, which is {cursor - place + end}: it is from another "
            "log, or the store was put back from a backup"
        )
    else:
        return place
    raise BadInput(f"The cursor {cursor} {cause}. To read everything, start without it, or at 0.")
