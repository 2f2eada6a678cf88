"""Join another process's run as a follower."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from time import monotonic

from marshal_crawl.download.network import Network
from marshal_crawl.errors import StoreError
from marshal_crawl.model.limits import limits
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.workers import workers
from marshal_crawl.workers.assignment import Assignment
from marshal_crawl.workers.member import ClaimLost, HeartbeatWatch, Member
from marshal_crawl.workers.politeness import sharing_hosts

logger = logging.getLogger(__name__)
_WATCH_SECONDS = 0.2

# Goes on until it is cancelled, or can be of no more use.
Work = Callable[[Member], Awaitable[None]]


async def follow_leader(db: Database, network: Network, assignment: Assignment, work: Work) -> None:
    """Work until the run has ended or lost its leader. Return at once if no seat is free."""
    seats = ((n, workers.seat_lock(db, assignment.work, n)) for n in range(1, assignment.size))
    seat, lock = next((each for each in seats if each[1].try_acquire()), (0, None))
    if lock is None:
        return None
    try:
        with sharing_hosts(db, network):
            while member := await db.write(lambda: _join(db, assignment, seat)):
                try:
                    return await _work_while_led(db, member, work)
                except ClaimLost as error:
                    if _leader(db, assignment.leader_id):
                        logger.warning("%s It joins %s again.", error, assignment.title)
                finally:
                    with suppress(StoreError):
                        await db.write(partial(workers.remove_worker, db, member.id))
    finally:
        lock.release()


def _leader(db: Database, leader_id: int) -> workers.Worker | None:
    return next(
        (worker for worker in workers.workers_led_by(db, leader_id) if worker.id == leader_id), None
    )


def _join(db: Database, assignment: Assignment, seat: int) -> Member | None:
    if _leader(db, assignment.leader_id) is None:
        return None
    return Member(
        db,
        workers.add_worker(db, assignment.leader_id, assignment.work, seat, assignment.title),
        assignment.leader_id,
    )


async def _work_while_led(db: Database, member: Member, work: Work) -> None:
    tasks = [asyncio.ensure_future(work(member)), asyncio.ensure_future(_follow(db, member))]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()


async def _follow(db: Database, member: Member) -> None:
    """Send heartbeats for as long as the leader does."""
    pulse, lease = HeartbeatWatch(), limits().lease_seconds
    beat_at = 0.0
    while (leader := _leader(db, member.leader_id)) and pulse.silence_of(leader) < lease:
        if monotonic() > beat_at:
            beat_at = monotonic() + lease / 5
            await db.write(member.confirm)
        await asyncio.sleep(_WATCH_SECONDS)
