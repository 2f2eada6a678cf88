"""A process that joins another's run."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

from marshal_crawl.download.network import Network
from marshal_crawl.errors import StoreError
from marshal_crawl.model.limits import limits
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.workers import workers
from marshal_crawl.workers.assignment import Order
from marshal_crawl.workers.member import ClaimLost, Member, Pulse
from marshal_crawl.workers.politeness import sharing_hosts

logger = logging.getLogger(__name__)
_WATCH_SECONDS = 0.2

# Goes on until it is cancelled, or can be of no more use.
Work = Callable[[Member], Awaitable[None]]


async def help_with(db: Database, network: Network, order: Order, work: Work) -> None:
    """Returns when the run has ended or lost its leader, and at once if no seat is free."""
    seats = ((n, workers.seat_lock(db, order.work, n)) for n in range(1, order.size))
    seat, lock = next((each for each in seats if each[1].try_acquire()), (0, None))
    if lock is None:
        return None
    try:
        with sharing_hosts(db, network):
            while member := db.insist(lambda: _join(db, order, seat)):
                try:
                    return await _work_while_led(db, member, work)
                except ClaimLost as error:
                    if _leader(db, order.crew):
                        logger.warning("%s It joins %s again.", error, order.title)
                finally:
                    with suppress(StoreError):
                        workers.remove_worker(db, member.id)
    finally:
        lock.release()


def _leader(db: Database, crew: int) -> workers.Worker | None:
    return next((worker for worker in workers.crew_of(db, crew) if worker.id == crew), None)


def _join(db: Database, order: Order, seat: int) -> Member | None:
    if _leader(db, order.crew) is None:
        return None
    return Member(db, workers.add_worker(db, order.crew, order.work, seat, order.title), order.crew)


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
    """Beats for as long as the leader does."""
    pulse, lease = Pulse(), limits().lease_seconds
    beat_at = 0.0
    while (leader := _leader(db, member.crew)) and pulse.silence_of(leader) < lease:
        if monotonic() > beat_at:
            beat_at = monotonic() + lease / 5
            member.confirm()
        await asyncio.sleep(_WATCH_SECONDS)
