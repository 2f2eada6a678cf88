"""Keep the record of each round and of its steps.

Only the holder of the thread's lock writes it.
"""

from dataclasses import dataclass
from typing import Any

from marshal_crawl.model.outcome import State
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.db.database import Database, Lock


@dataclass(frozen=True)
class StoredRound:
    id: int
    thread: str
    plan: str
    state: State
    message: str | None
    started_at: int
    ended_at: int | None

    @property
    def is_unfinished(self) -> bool:
        return self.state in (State.RUNNING, State.INTERRUPTED)


@dataclass(frozen=True)
class StoredStep:
    title: str
    state: State
    message: str | None = None
    run_id: int | None = None


def round_lock(db: Database, thread: str) -> Lock:
    return db.lock(f"thread {thread}")


def recent_rounds(db: Database, thread: str, count: int) -> list[StoredRound]:
    """Return a thread's last rounds, the newest first."""
    sql = """SELECT id, thread, plan, state, message, started_at, ended_at FROM round
        WHERE thread = ? ORDER BY id DESC LIMIT ?"""
    return [_read(*row) for row in db.query(sql, (thread, count))]


def _read(round_id: int, thread: str, plan: str, state: str, *rest: Any) -> StoredRound:
    return StoredRound(round_id, thread, plan, State(state), *rest)


def last_round(db: Database, thread: str) -> StoredRound | None:
    return next(iter(recent_rounds(db, thread, 1)), None)


def begin_round(db: Database, thread: str, plan: str) -> int:
    """Resume the interrupted round if its steps are the same, or begin one. Return its id."""
    with db.transaction():
        last = last_round(db, thread)
        if last and last.is_unfinished:
            if last.plan == plan:
                set_round_state(db, last.id, State.RUNNING)
                return last.id
            set_round_state(db, last.id, State.ABANDONED, "Its steps were edited.")
        [round_id] = db.new_ids("round", 1)
        db.execute(
            "INSERT INTO round (id, thread, plan, state, started_at) VALUES (?, ?, ?, ?, ?)",
            (round_id, thread, plan, State.RUNNING.value, now_ms()),
        )
        db.execute("UPDATE thread SET requested = 0, next_at = NULL WHERE name = ?", (thread,))
        return round_id


def set_round_state(db: Database, round_id: int, state: State, message: str | None = None) -> None:
    sql = "UPDATE round SET state = ?, message = ? WHERE id = ?"
    db.execute(sql, (state.value, message, round_id))


def end_round(db: Database, thread: str, round_id: int, state: State, message: str | None) -> None:
    now = now_ms()
    with db.transaction():
        set_round_state(db, round_id, state, message)
        db.execute("UPDATE round SET ended_at = ? WHERE id = ?", (now, round_id))
        db.execute(
            "UPDATE thread SET rests_since = ?, failures = (failures + 1) * ? WHERE name = ?",
            (now, int(state is State.FAILED), thread),
        )


def save_step(db: Database, round_id: int, position: int, step: StoredStep) -> None:
    db.execute(
        """INSERT INTO round_step (round_id, position, title, state, message, run_id)
        VALUES (?, ?, ?, ?, ?, ?)
        ON CONFLICT (round_id, position) DO UPDATE
        SET state = excluded.state, message = excluded.message, run_id = excluded.run_id""",
        (round_id, position, step.title, step.state.value, step.message, step.run_id),
    )


def steps_of(db: Database, round_id: int) -> list[StoredStep]:
    sql = """SELECT title, state, message, run_id FROM round_step
        WHERE round_id = ? ORDER BY position"""
    rows = db.query(sql, (round_id,))
    return [StoredStep(title, State(state), *rest) for title, state, *rest in rows]
