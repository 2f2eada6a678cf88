"""The process that starts a run: it calls for helpers, and gives up those that fall silent."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from time import monotonic

from marshal_crawl.crew.member import Member, Pulse
from marshal_crawl.crew.order import Order
from marshal_crawl.crew.politeness import sharing_hosts
from marshal_crawl.crew.recruiting import Recruiter
from marshal_crawl.download.network import Network
from marshal_crawl.errors import StoreError
from marshal_crawl.model.limits import limits
from marshal_crawl.store import workers
from marshal_crawl.store.database import Database

logger = logging.getLogger(__name__)
_WATCH_SECONDS = 0.2


@asynccontextmanager
async def leading(
    db: Database, network: Network, order: Order, moved: Callable[[], None] = lambda: None
) -> AsyncIterator[Member]:
    """The caller holds the work's lock. `moved` is called when the crew has stored pages."""
    with ExitStack() as stack:
        seat = workers.seat_lock(db, order.work, 0)
        while not seat.try_acquire():
            await asyncio.sleep(0.01)
        stack.callback(seat.release)
        db.insist(lambda: workers.forget_workers(db, order.work))
        leader = workers.add_worker(db, None, order.work, 0, order.title)
        stack.callback(_quietly, lambda: workers.forget_workers(db, order.work))
        stack.enter_context(sharing_hosts(db, network))
        order = replace(order, crew=leader)
        recruiter = Recruiter(db, order)
        stack.callback(_quietly, recruiter.dismiss)
        recruiter.fill_seats()
        stack.callback(asyncio.create_task(_watch(db, order, recruiter, moved)).cancel)
        yield Member(db, leader, leader)


def _quietly(tidy: Callable[[], None]) -> None:
    """With a store that has failed, the crew ends as after a kill."""
    with suppress(StoreError):
        tidy()


async def _watch(
    db: Database, order: Order, recruiter: Recruiter, moved: Callable[[], None]
) -> None:
    pulse, lease = Pulse(), limits().lease_seconds
    beat_at, pages = 0.0, 0
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        # The run itself meets and reports any lasting trouble.
        with suppress(StoreError):
            if monotonic() > beat_at:
                beat_at = monotonic() + lease / 5
                workers.beat(db, order.crew)
            crew = workers.crew_of(db, order.crew)
            for worker in crew[1:]:
                if not workers.is_taken(db, worker.work, worker.seat):
                    _give_up(db, worker, "is gone")
                elif pulse.silence_of(worker) > lease:
                    _give_up(db, worker, f"has been silent for {lease} s")
            if pages != (pages := sum(worker.pages for worker in crew)):
                moved()
            recruiter.fill_seats()


def _give_up(db: Database, worker: workers.Worker, reason: str) -> None:
    db.insist(lambda: workers.remove_worker(db, worker.id))
    logger.warning(
        "The worker %d on %s %s; the others take over its work.", worker.pid, worker.machine, reason
    )
