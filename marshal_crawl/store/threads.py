"""Store the crontab's threads for other processes to see, and their requests for a round."""

from dataclasses import dataclass, replace

from marshal_crawl.model.names import unknown
from marshal_crawl.model.outcome import State
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.db.database import Database, Lock
from marshal_crawl.store.schedule.rounds import StoredRound, last_round, round_lock

_SELECT = "SELECT name, timing, rests_since, next_at, problem, failures, requested FROM thread"


@dataclass(frozen=True)
class StoredThread:
    name: str
    timing: str
    rests_since: int
    next_at: int | None
    problem: str | None
    failures: int
    requested: int


def all_threads(db: Database) -> list[StoredThread]:
    return [StoredThread(*row) for row in db.query(f"{_SELECT} ORDER BY name")]


def get_thread(db: Database, name: str) -> StoredThread:
    return StoredThread(*db.query(f"{_SELECT} WHERE name = ?", (name,))[0])


def save_thread(db: Database, name: str, timing: str, problem: str | None) -> None:
    db.execute(
        """INSERT INTO thread (name, timing, problem, rests_since) VALUES (?, ?, ?, ?)
        ON CONFLICT (name) DO UPDATE SET timing = excluded.timing, problem = excluded.problem""",
        (name, timing, problem, now_ms()),
    )


def retire_thread(db: Database, name: str) -> None:
    """Mark a thread as removed. Its rounds stay, and so does its pause, should it come back."""
    sql = """UPDATE thread SET timing = 'removed', next_at = NULL, problem = NULL, requested = 0
        WHERE name = ?"""
    db.execute(sql, (name,))


def set_next(db: Database, name: str, next_at: int | None) -> None:
    db.execute("UPDATE thread SET next_at = ? WHERE name = ?", (next_at, name))


def rest_from_now(db: Database, name: str) -> None:
    db.execute("UPDATE thread SET rests_since = ? WHERE name = ?", (now_ms(), name))


def request_round(db: Database, name: str) -> None:
    """Have a scheduler start one round as soon as it can. Asking twice is asking once."""
    if not db.execute("UPDATE thread SET requested = 1 WHERE name = ?", (name,)):
        raise unknown("thread", name, (thread.name for thread in all_threads(db)))


def scheduler_lock(db: Database) -> Lock:
    """Return the lock that one of the store's schedulers holds, to show that there is one."""
    return db.lock("scheduler", guards=False)


def has_scheduler(db: Database) -> bool:
    return scheduler_lock(db).is_taken()


def present_round(db: Database, name: str) -> StoredRound | None:
    """Return the last round.

    One whose process was killed says that it runs; its lock knows better.
    """
    last = last_round(db, name)
    if last is None or last.state is not State.RUNNING or round_lock(db, name).is_taken():
        return last
    again = last_round(db, name)
    return replace(last, state=State.INTERRUPTED) if again == last else again
