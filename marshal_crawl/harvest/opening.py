"""Deciding whether a harvest is a new run or carries on an earlier one."""

import logging

from marshal_crawl.model.job import Job
from marshal_crawl.model.outcome import State
from marshal_crawl.model.times import DAY_MS, local_iso, now_ms
from marshal_crawl.store import runs
from marshal_crawl.store.database import Database, Lock
from marshal_crawl.store.visits import Visits

logger = logging.getLogger(__name__)


async def wait_for_turn(db: Database, job: Job) -> Lock:
    lock = runs.harvest_lock(db, job.identity)
    if not lock.try_acquire():
        logger.info("The same harvest is running in another command; waiting for it to end.")
        await lock.acquire()
    return lock


def resume_or_create(db: Database, job: Job, is_query: bool) -> runs.Run:
    earlier = None if is_query else runs.unfinished_run(db, job.identity)
    if earlier is None:
        return runs.create_run(db, job, is_query)
    is_old = now_ms() - earlier.updated_at > DAY_MS and not job.options.resume
    if is_old and not job.options.fresh:
        logger.warning(
            "Run %d was interrupted more than a day ago (%s), so this harvest starts anew. "
            "resume=true would have carried it on.",
            earlier.id,
            local_iso(earlier.updated_at),
        )
    if is_old or job.options.fresh:
        runs.set_state(db, earlier.id, State.ABANDONED)
        return runs.create_run(db, job, is_query)
    logger.info("Resuming run %d, which has %d pages.", earlier.id, earlier.outcome.pages)
    Visits(db, earlier.id).forget_labels()
    runs.set_state(db, earlier.id, State.RUNNING)
    return earlier
