"""Numbers that follow commit order, since a transaction holds the counter's row until it ends."""

from marshal_crawl.store.database import Database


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
