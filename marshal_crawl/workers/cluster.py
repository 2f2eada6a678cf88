"""Take shares of runs, and whole rounds, from Procrastinate: `marshal-crawl worker`."""

import asyncio
import gc
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import procrastinate
from procrastinate.exceptions import ConnectorException
from procrastinate.schema import SchemaManager

from marshal_crawl.errors import MarshalError
from marshal_crawl.runner import Runner
from marshal_crawl.schedule.cluster import take_over
from marshal_crawl.schedule.round import StepEnvironment
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.db.postgres.address import Address
from marshal_crawl.store.db.postgres.queue import drop_abandoned_jobs, install_queue
from marshal_crawl.store.workers.workers import standing_by
from marshal_crawl.workers.assignment import Assignment
from marshal_crawl.workers.child import carry_out
from marshal_crawl.workers.jobs import HELP, QUEUE, ROUND
from marshal_crawl.workers.politeness import sharing_hosts

logger = logging.getLogger(__name__)
_LOOK_SECONDS = 1.0


class ClusterWorker:
    def __init__(self, runner: Runner, db: Database, jobs_at_once: int) -> None:
        self._runner = runner
        self._db = db
        self._jobs_at_once = jobs_at_once

    async def run(self) -> None:
        """Take jobs until cancelled. What is left undone goes back to those who offered it."""
        db = self._db
        # They would log each job's arguments, and a traceback for each lost connection.
        for name in ("procrastinate", "psycopg"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        await db.write(lambda: install_queue(db, SchemaManager.get_schema()))
        async with standing_by(db):
            with sharing_hosts(db, self._runner.network):
                logger.info("Waiting for work from %s.", db.name)
                taking = asyncio.create_task(self._take_jobs())
                try:
                    while not (await asyncio.wait([taking], timeout=_LOOK_SECONDS))[0]:
                        # After a restart, this also regains the lock that shows us to be here.
                        drop_abandoned_jobs(db)
                    taking.result()
                finally:
                    taking.cancel()
                    await asyncio.gather(taking, return_exceptions=True)

    async def _take_jobs(self) -> None:
        while True:
            try:
                async with self._app().open_async() as app:
                    await app.run_worker_async(
                        queues=[QUEUE],
                        concurrency=self._jobs_at_once,
                        delete_jobs="always",
                        fetch_job_polling_interval=_LOOK_SECONDS,
                        shutdown_graceful_timeout=0,
                        install_signal_handlers=False,
                    )
            except ConnectorException:
                logger.warning("The queue in %s is out of reach; trying again.", self._db.name)
            await asyncio.sleep(_LOOK_SECONDS)

    def _app(self) -> procrastinate.App:
        arguments = Address(self._db.location).arguments
        connector = procrastinate.PsycopgConnector(kwargs=arguments, min_size=1, max_size=2)
        app = procrastinate.App(connector=connector)

        @app.task(name=HELP)
        async def help_run(assignment: dict[str, Any]) -> None:
            logger.info("Joining %s.", assignment["title"])
            await self._do(lambda db: carry_out(self._runner, db, Assignment(**assignment)))
            logger.info("Done with %s.", assignment["title"])

        @app.task(name=ROUND)
        async def run_round(assignment: dict[str, Any]) -> None:
            await self._do(
                lambda db: take_over(
                    StepEnvironment(self._runner, db, self._db, Path()), assignment
                )
            )

        return app

    async def _do(self, job: Callable[[Database], Awaitable[None]]) -> None:
        """Run a job on a connection of its own, so that its locks and caches end with it."""
        try:
            with open_store(self._db.location, create=False) as db:
                await job(db)
        except MarshalError as error:
            logger.warning("A job is left to the process that offered it: %s", error)
        except Exception:
            logger.exception("A job failed on a bug.")
        gc.collect()
