"""Give out numbers that follow commit order, such as the cursors of the change logs."""

from marshal_crawl.errors import BadInput
from marshal_crawl.store.db.database import Database


def take_numbers(db: Database, name: str, count: int = 1) -> range:
    db.execute(
        "INSERT INTO counter (name, value) VALUES (?, ?) "
        "ON CONFLICT (name) DO UPDATE SET value = counter.value + excluded.value",
        (name, count),
    )
    last = last_number(db, name)
    return range(last - count + 1, last + 1)


def next_serial(db: Database) -> int:
    """Tells which of two visits is the newer, so that no clock can confuse their order."""
    return take_numbers(db, "visit")[0]


def last_number(db: Database, name: str) -> int:
    return db.scalar("SELECT value FROM counter WHERE name = ?", (name,)) or 0


def require_in_log(after: int, end: int) -> None:
    """Else the reader would miss every change until the log has grown that far."""
    if after > end:
        raise BadInput(
            f"The cursor {after} is past the end of the log, which is {end}: it is from another "
            "log, or the store was replaced. To read every change, go on after 0."
        )
