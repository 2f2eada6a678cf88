"""Lead a run's workers: start them here or in the cluster, and give up those that fall silent."""

import asyncio
import logging
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import asdict, replace
from time import monotonic
from typing import TYPE_CHECKING

from marshal_crawl.children import start_child
from marshal_crawl.download.network import Network
from marshal_crawl.errors import StoreError
from marshal_crawl.model.limits import limits
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.workers import workers
from marshal_crawl.workers.assignment import Assignment
from marshal_crawl.workers.member import HeartbeatWatch, Member
from marshal_crawl.workers.politeness import sharing_hosts

if TYPE_CHECKING:
    from marshal_crawl.workers.jobs import Jobs

logger = logging.getLogger(__name__)
# The least time between two calls, so that a follower which cannot work costs little.
_CALL_SECONDS = 30
_WATCH_SECONDS = 0.2


class WorkerLauncher:
    def __init__(self, db: Database, assignment: Assignment) -> None:
        self._db = db
        self._assignment = assignment
        self._children: list[subprocess.Popen[bytes]] = []
        self._jobs: Jobs | None = None
        self._call_at = 0.0
        self._stand_in_at: float | None = None

    def fill_seats(self) -> None:
        """Start workers for the empty seats, if it is time to. Call it often."""
        now = monotonic()
        if self._stand_in_at is not None and now > self._stand_in_at:
            self._stand_in_at = None
            self._start_children()
        elif now > self._call_at:
            self._call_at = now + _CALL_SECONDS
            if self._vacancies() and not self._call_cluster():
                self._start_children()

    def dismiss(self) -> None:
        """End the followers. The store has all that they did, and refuses the rest."""
        for child in self._children:
            child.kill()
        for child in self._children:
            child.communicate()
        if self._jobs:
            self._jobs.close()

    def _vacancies(self) -> int:
        seats = range(1, self._assignment.size)
        return sum(not workers.is_taken(self._db, self._assignment.work, seat) for seat in seats)

    def _call_cluster(self) -> bool:
        if not self._db.is_networked or not workers.count_standing_by(self._db):
            return False
        if not self._assignment.can_travel:
            logger.info(
                "The workers of %s stay on this machine, since it has a file of its own or a "
                "secret that is not written as ${NAME}.",
                self._assignment.title,
            )
            return False
        from marshal_crawl.workers.jobs import HELP, Jobs

        self._jobs = self._jobs or Jobs(self._db)
        self._jobs.withdraw()
        self._jobs.offer(HELP, asdict(self._assignment), self._vacancies())
        self._stand_in_at = monotonic() + limits().answer_seconds
        return True

    def _start_children(self) -> None:
        if self._jobs:
            self._jobs.withdraw()
        request = {"store": self._db.location, "assignment": asdict(self._assignment)}
        self._children = [child for child in self._children if child.poll() is None]
        try:
            for _ in range(self._vacancies()):
                child = start_child("marshal_crawl.workers.child", request, subprocess.DEVNULL)
                self._children.append(child)
        except OSError as error:
            logger.warning("Cannot start another worker: %s.", error.strerror)


@asynccontextmanager
async def lead_workers(
    db: Database, network: Network, assignment: Assignment, moved: Callable[[], None] = lambda: None
) -> AsyncIterator[Member]:
    """Start and watch the followers. The caller holds the work's lock.

    `moved` is called when workers have stored pages.
    """
    work = assignment.work

    async def forget() -> None:
        # With a store that has failed, the workers end as after a kill.
        with suppress(StoreError):
            await db.write(lambda: workers.forget_workers(db, work))

    async with AsyncExitStack() as stack:
        seat = workers.seat_lock(db, work, 0)
        while not seat.try_acquire():
            await asyncio.sleep(0.01)
        stack.callback(seat.release)
        await db.write(lambda: workers.forget_workers(db, work))
        leader = await db.write(lambda: workers.add_worker(db, None, work, 0, assignment.title))
        stack.push_async_callback(forget)
        stack.enter_context(sharing_hosts(db, network))
        assignment = replace(assignment, leader_id=leader)
        launcher = WorkerLauncher(db, assignment)
        stack.callback(launcher.dismiss)
        launcher.fill_seats()
        stack.callback(asyncio.create_task(_watch(db, assignment, launcher, moved)).cancel)
        yield Member(db, leader, leader)


async def _watch(
    db: Database, assignment: Assignment, launcher: WorkerLauncher, moved: Callable[[], None]
) -> None:
    pulse, lease = HeartbeatWatch(), limits().lease_seconds
    beat_at, pages = 0.0, 0
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        # The run itself meets and reports any lasting trouble.
        with suppress(StoreError):
            if monotonic() > beat_at:
                beat_at = monotonic() + lease / 5
                await db.write(lambda: workers.beat(db, assignment.leader_id))
            members = workers.workers_led_by(db, assignment.leader_id)
            for worker in members[1:]:
                if not workers.is_taken(db, worker.work, worker.seat):
                    await _give_up(db, worker, "is gone")
                elif pulse.silence_of(worker) > lease:
                    await _give_up(db, worker, f"has been silent for {lease} s")
            if pages != (pages := sum(worker.pages for worker in members)):
                moved()
            launcher.fill_seats()


async def _give_up(db: Database, worker: workers.Worker, reason: str) -> None:
    await db.write(lambda: workers.remove_worker(db, worker.id))
    logger.warning(
        "The worker %d on %s %s; the others take over its work.", worker.pid, worker.machine, reason
    )
