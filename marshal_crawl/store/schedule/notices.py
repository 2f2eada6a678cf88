"""What a thread's owner has been told, and the messages that wait to be sent."""

from typing import NamedTuple

from marshal_crawl.store.db.database import Database, Lock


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


def queue_notice(db: Database, thread: str, targets: int, notice: Notice) -> None:
    db.execute_many(
        "INSERT INTO notice (id, thread, target, tone, title, body) VALUES (?, ?, ?, ?, ?, ?)",
        [(n, thread, target, *notice) for target, n in enumerate(db.new_ids("notice", targets))],
    )


def first_waiting(db: Database) -> list[Waiting]:
    """For each target, the message that is next."""
    rows = db.query(
        """SELECT id, thread, target, attempts, retry_at, cause, tone, title, body FROM notice
        WHERE id IN (SELECT min(id) FROM notice GROUP BY thread, target) ORDER BY id"""
    )
    return [Waiting._make([*row[:6], Notice(*row[6:])]) for row in rows]


def waiting_counts(db: Database) -> dict[str, int]:
    return dict(db.query("SELECT thread, count(*) FROM notice GROUP BY thread"))


def drop_notice(db: Database, notice_id: int) -> None:
    db.execute("DELETE FROM notice WHERE id = ?", (notice_id,))


def postpone_notice(db: Database, notice_id: int, retry_at: int, cause: str) -> None:
    sql = "UPDATE notice SET attempts = attempts + 1, retry_at = ?, cause = ? WHERE id = ?"
    db.execute(sql, (retry_at, cause, notice_id))


def sender_lock(db: Database, thread: str, target: int) -> Lock:
    return db.lock(f"notices {target} {thread}", guards=False)
