"""Record the workers that share a harvest or a crawl."""

import os
import platform
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from typing import Any, NamedTuple

import orjson

from marshal_crawl.model.times import now_ms
from marshal_crawl.store.db.counters import take_number
from marshal_crawl.store.db.database import Database, Lock

# Containers may have equal names and process ids.
THIS_PROCESS = secrets.token_hex(8)
# The work of a `marshal-crawl worker` as such.
STANDBY = "standby"
# For a table with a `worker_id`. The parameter is a worker whose own claims count as free, or 0.
UNCLAIMED = "coalesce(worker_id, 0) NOT IN (SELECT id FROM worker WHERE present = 1 AND id <> ?)"
_SELECT = """SELECT id, work, seat, title, machine, pid, process, started_at, beats, pages
    FROM worker WHERE present = 1"""


class Worker(NamedTuple):
    id: int
    work: str
    seat: int
    title: str
    machine: str
    pid: int
    process: str
    started_at: int
    beats: int
    pages: int


def seat_lock(db: Database, work: str, seat: int) -> Lock:
    return db.lock(f"seat {seat} of {work}", guards=False)


def is_taken(db: Database, work: str, seat: int) -> bool:
    return seat_lock(db, work, seat).is_taken()


def add_worker(db: Database, leader_id: int | None, work: str, seat: int, title: str) -> int:
    """Record a worker, which leads if it has no leader. The caller holds its seat."""

    def add() -> int:
        for worker in _select(db, "work = ? AND seat = ?", work, seat):
            remove_worker(db, worker.id)
        new_id = take_number(db, "worker")
        where = (platform.node(), os.getpid(), THIS_PROCESS)
        db.execute(
            """INSERT INTO worker (id, crew, work, seat, title, machine, pid, process, started_at)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (new_id, leader_id or new_id, work, seat, title, *where, now_ms()),
        )
        return new_id

    return db.retry_transaction(add)


def remove_worker(db: Database, worker_id: int) -> None:
    """Pass a worker's claims and connections to the others. Its report stays."""
    db.execute("UPDATE worker SET present = 0 WHERE id = ?", (worker_id,))
    _free_connections(db, "id = ?", worker_id)


def forget_workers(db: Database, work: str, seat: int | None = None) -> None:
    seats = "" if seat is None else f"AND seat = {seat}"
    _free_connections(db, f"present = 1 AND work = ? {seats}", work)
    db.execute(f"DELETE FROM worker WHERE work = ? {seats}", (work,))


def beat(db: Database, worker_id: int, pages: int = 0, report: object = None) -> bool:
    """Record a heartbeat. False for a worker that is no longer present."""
    sql = """UPDATE worker SET beats = beats + 1, pages = pages + ?, report = coalesce(?, report)
        WHERE id = ? AND present = 1"""
    return bool(db.execute(sql, (pages, report and orjson.dumps(report).decode(), worker_id)))


def workers_led_by(db: Database, leader: int) -> list[Worker]:
    return _select(db, "crew = ?", leader)


def reports_to(db: Database, leader: int) -> list[Any]:
    sql = "SELECT report FROM worker WHERE crew = ? AND id <> crew AND report IS NOT NULL"
    return [orjson.loads(report) for (report,) in db.query(f"{sql} ORDER BY id", (leader,))]


def living_workers(db: Database) -> list[Worker]:
    return [worker for worker in _select(db, "1 = 1") if is_taken(db, worker.work, worker.seat)]


@asynccontextmanager
async def standing_by(db: Database) -> AsyncIterator[None]:
    """Make this process known as one that takes jobs."""
    seats = ((seat, seat_lock(db, STANDBY, seat)) for seat in count())
    seat, lock = next(each for each in seats if each[1].try_acquire())
    try:
        await db.write(lambda: forget_workers(db, STANDBY, seat))
        await db.write(lambda: add_worker(db, None, STANDBY, seat, "standing by"))
        yield
    finally:
        lock.release()


def count_standing_by(db: Database) -> int:
    return sum(is_taken(db, each.work, each.seat) for each in _select(db, "work = ?", STANDBY))


def _select(db: Database, condition: str, *parameters: object) -> list[Worker]:
    return [Worker(*row) for row in db.query(f"{_SELECT} AND {condition} ORDER BY id", parameters)]


def _free_connections(db: Database, condition: str, parameter: object) -> None:
    # A process that is alive and has other work takes its share again within a moment, but is
    # meanwhile using connections that nobody counts. So only one with no other work loses it.
    db.execute(
        f"""DELETE FROM host_share WHERE process <> ?
        AND process IN (SELECT process FROM worker WHERE {condition})
        AND process NOT IN (SELECT process FROM worker WHERE present = 1 AND NOT ({condition})
            AND work <> '{STANDBY}')""",
        (THIS_PROCESS, parameter, parameter),
    )
