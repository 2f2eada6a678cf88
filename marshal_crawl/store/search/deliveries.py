"""Record what a search server has confirmed of a theme, and what has changed since."""

from typing import NamedTuple

from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.result_pages import Place

_AT_ONCE = 1000


class Delivery(NamedTuple):
    sequence: int = 0
    # The server's name for all that it had been sent by then, if it gave one.
    receipt: str | None = None


class Unsent(NamedTuple):
    sequence: int
    key: str
    version: int
    place: Place


def last_delivery(db: Database, server: str, theme: str) -> Delivery | None:
    sql = "SELECT sequence, receipt FROM delivery WHERE server = ? AND theme = ?"
    return next(map(Delivery._make, db.query(sql, (server, theme))), None)


def save_delivery(db: Database, server: str, theme: str, delivery: Delivery) -> None:
    with db.transaction():
        db.execute(
            """INSERT INTO delivery (server, theme, sequence, receipt) VALUES (?, ?, ?, ?)
            ON CONFLICT (server, theme)
            DO UPDATE SET sequence = excluded.sequence, receipt = excluded.receipt""",
            (server, theme, *delivery),
        )


def unsent(db: Database, theme: str, after: int) -> list[Unsent]:
    """Return the next few entries of the change log that no later one overrides."""
    rows = db.query(
        """SELECT c.sequence, r.key, r.version, p.clue_id, k.url, p.number FROM record_change c
        JOIN current_record r ON r.id = c.record_id AND r.version = c.version
        JOIN theme_page p ON p.id = r.page_id JOIN clue k ON k.id = p.clue_id
        WHERE c.theme = ? AND c.sequence > ? ORDER BY c.sequence LIMIT ?""",
        (theme, after, _AT_ONCE),
    )
    return [Unsent(row[0], row[1], row[2], Place(*row[3:])) for row in rows]
