"""Run a crontab with its store: for good, or for one round of each thread."""

import asyncio
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from marshal_crawl.errors import BadInput
from marshal_crawl.project import look_beside
from marshal_crawl.schedule.notify.outbox import Outbox
from marshal_crawl.schedule.plan import Plan, find_crontab
from marshal_crawl.schedule.reload import LiveCrontab
from marshal_crawl.schedule.round import StepEnvironment
from marshal_crawl.schedule.run_round import RoundResult, round_turns, run_round
from marshal_crawl.schedule.scheduler import Scheduler
from marshal_crawl.store.db.connect import locate_store
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.schedule.rounds import round_lock

if TYPE_CHECKING:
    from marshal_crawl.runner import Runner

logger = logging.getLogger(__name__)
_WORST_FIRST = (2, 1, 3, 0)


async def run_once(place: StepEnvironment, crontab: LiveCrontab) -> int:
    """Run one round of each started thread, and return the worst exit status."""
    await crontab.publish(place.db)
    turns = round_turns()
    tasks = [
        asyncio.create_task(_in_turn(place, crontab, plan, turns)) for plan in crontab.started()
    ]
    # Every round has ended, or recorded its interruption, before any error is raised.
    await asyncio.gather(*tasks, return_exceptions=True)
    sender = Outbox(place.db)
    await sender.look(crontab.plans)
    await sender.finish()
    return min((task.result().exit_status for task in tasks), key=_WORST_FIRST.index)


async def _in_turn(
    place: StepEnvironment, crontab: LiveCrontab, plan: Plan, turns: asyncio.Semaphore
) -> RoundResult:
    async with turns:
        lock = round_lock(place.db, plan.name)
        if not lock.try_acquire():
            logger.info("%s: another process is running a round; waiting for it to end.", plan.name)
            await lock.acquire()
        try:
            return await run_round(place, crontab, plan)
        finally:
            lock.release()


class Schedule:
    def __init__(self, file: str | None, store: str | None, thread: str | None = None) -> None:
        """Read the crontab, and raise before anything is stored if no thread could run."""
        look_beside(path := find_crontab(file))
        self._crontab = LiveCrontab(path, thread)
        self.folder: Path = self._crontab.path.parent
        self.store = locate_store(store, self.folder)

    def require_a_started_thread(self) -> None:
        if not self._crontab.started():
            names = ", ".join(self._crontab.plans)
            raise BadInput(f"No thread has auto true. Name one with --thread: {names}.")

    async def run_once(self, runner: "Runner", db: Database) -> int:
        """Run one round of each thread, and return the exit status."""
        return await run_once(StepEnvironment(runner, db, db, self.folder), self._crontab)

    async def run(self, runner: "Runner", db: Database) -> None:
        """Run the threads until this is cancelled."""
        names = ", ".join(plan.name for plan in self._crontab.started())
        started = names or "none, since no thread has auto true"
        logger.info("Running %s into %s. Threads: %s.", self._crontab.path, db.name, started)
        await Scheduler(StepEnvironment(runner, db, db, self.folder), self._crontab).run()
