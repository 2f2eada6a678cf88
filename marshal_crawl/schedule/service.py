"""A crontab with its store: what `schedule` and `serve --crontab` start."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from marshal_crawl.errors import BadInput
from marshal_crawl.schedule.live import LiveCrontab
from marshal_crawl.schedule.once import run_once
from marshal_crawl.schedule.plan import find_crontab
from marshal_crawl.schedule.round import Workplace
from marshal_crawl.schedule.scheduler import Scheduler
from marshal_crawl.store.database import Database
from marshal_crawl.store.opening import locate_store

if TYPE_CHECKING:
    from marshal_crawl.runner import Runner

logger = logging.getLogger(__name__)


class Schedule:
    def __init__(self, file: str | None, store: str | None, thread: str | None = None) -> None:
        """Raises before anything is fetched or stored if no thread could run."""
        self._crontab = LiveCrontab(find_crontab(file), thread)
        self._folder: Path = self._crontab.path.parent
        self.store = locate_store(store, self._folder)

    def require_a_started_thread(self) -> None:
        if not self._crontab.started():
            names = ", ".join(self._crontab.plans)
            raise BadInput(f"No thread has auto true. Name one with --thread: {names}.")

    async def run_once(self, runner: "Runner", db: Database) -> int:
        """Returns the exit status."""
        return await run_once(Workplace(runner, db, db, self._folder), self._crontab)

    async def run(self, runner: "Runner", db: Database) -> None:
        """Until it is cancelled."""
        names = ", ".join(plan.name for plan in self._crontab.started())
        started = names or "none, since no thread has auto true"
        logger.info("Running %s into %s. Threads: %s.", self._crontab.path, db.name, started)
        await Scheduler(Workplace(runner, db, db, self._folder), self._crontab).run()
