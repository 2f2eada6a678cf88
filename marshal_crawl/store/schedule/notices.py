"""Store what a thread's owner has been told, and the messages that wait to be sent."""

from typing import NamedTuple

from marshal_crawl.model.times import DAY_MS, now_ms
from marshal_crawl.store.db.database import Database, Lock

_SET_ASIDE_MS = 30 * DAY_MS
_COLUMNS = "id, thread, target, attempts, retry_at, cause, recipients, tone, title, body"
_WAITING = "FROM notice WHERE set_aside_at IS NULL"


class Notice(NamedTuple):
    # Apprise's type of message: info, failure or success.
    tone: str
    title: str
    body: str


class Waiting(NamedTuple):
    id: int
    thread: str
    target: int
    attempts: int
    retry_at: int
    cause: str | None
    recipients: str | None
    notice: Notice


def told_of(db: Database, thread: str) -> dict[str, int]:
    return dict(db.query("SELECT subject, position FROM told WHERE thread = ?", (thread,)))


def note_told(db: Database, thread: str, positions: dict[str, int]) -> None:
    db.execute_many(
        """INSERT INTO told (thread, subject, position) VALUES (?, ?, ?)
        ON CONFLICT (thread, subject) DO UPDATE SET position = excluded.position""",
        [(thread, *each) for each in positions.items()],
    )


def forget_told(db: Database, thread: str) -> None:
    db.execute("DELETE FROM told WHERE thread = ?", (thread,))


def queue_notice(db: Database, thread: str, recipients: str, notice: Notice) -> None:
    """Queue the message once for each of the recipients, which are parted by spaces."""
    ids = db.new_ids("notice", len(recipients.split()))
    db.execute_many(
        """INSERT INTO notice (id, thread, target, recipients, tone, title, body)
        VALUES (?, ?, ?, ?, ?, ?, ?)""",
        [(each, thread, target, recipients, *notice) for target, each in enumerate(ids)],
    )


def first_waiting(db: Database) -> list[Waiting]:
    """Return the oldest message of each target, for each version of its thread's recipients."""
    return _notices(db, f"id IN (SELECT min(id) {_WAITING} GROUP BY thread, recipients, target)")


def waiting_for(db: Database, thread: str, target: int | None = None) -> list[Waiting]:
    condition = "set_aside_at IS NULL AND thread = ? AND target = coalesce(?, target)"
    return _notices(db, condition, thread, target)


def set_aside_lately(db: Database) -> list[Waiting]:
    return _notices(db, "set_aside_at > ?", now_ms() - _SET_ASIDE_MS)


def _notices(db: Database, condition: str, *values: object) -> list[Waiting]:
    rows = db.query(f"SELECT {_COLUMNS} FROM notice WHERE {condition} ORDER BY id", values)
    return [Waiting._make([*row[:7], Notice(*row[7:])]) for row in rows]


def waiting_counts(db: Database) -> dict[str, int]:
    return dict(db.query(f"SELECT thread, count(*) {_WAITING} GROUP BY thread"))


def readdress_notice(db: Database, notice_id: int, target: int, recipients: str) -> None:
    sql = "UPDATE notice SET target = ?, recipients = ?, retry_at = 0 WHERE id = ?"
    db.execute(sql, (target, recipients, notice_id))


def set_notice_aside(db: Database, notice_id: int, cause: str) -> None:
    db.execute("DELETE FROM notice WHERE set_aside_at < ?", (now_ms() - _SET_ASIDE_MS,))
    sql = "UPDATE notice SET set_aside_at = ?, cause = ? WHERE id = ?"
    db.execute(sql, (now_ms(), cause, notice_id))


def drop_notice(db: Database, notice_id: int) -> None:
    db.execute("DELETE FROM notice WHERE id = ?", (notice_id,))


def postpone_notice(db: Database, notice_id: int, retry_at: int, cause: str) -> None:
    sql = "UPDATE notice SET attempts = attempts + 1, retry_at = ?, cause = ? WHERE id = ?"
    db.execute(sql, (retry_at, cause, notice_id))


def sender_lock(db: Database, thread: str, target: int) -> Lock:
    return db.lock(f"notices {target} {thread}", guards=False)
