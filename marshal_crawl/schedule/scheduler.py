"""Schedule each thread's next round as a one-shot job of APScheduler.

A period is a pause after a round, which no repeating trigger expresses. A job's time is on the
wall clock, so a regular look moves it when the clock is set, the crontab is edited or another
process asks for or runs a round.
"""

import asyncio
import gc
import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from apscheduler.job import Job
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.asyncio import AsyncIOScheduler

from marshal_crawl.errors import StoreError
from marshal_crawl.model.outcome import State
from marshal_crawl.model.times import now_ms
from marshal_crawl.schedule.cluster import hand_over
from marshal_crawl.schedule.crontab.threads import Timing
from marshal_crawl.schedule.notify.outbox import Outbox
from marshal_crawl.schedule.plan import Plan
from marshal_crawl.schedule.reload import LiveCrontab
from marshal_crawl.schedule.round import StepEnvironment
from marshal_crawl.schedule.run_round import round_turns, run_round
from marshal_crawl.store import threads
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.db.database import Database, Disconnected
from marshal_crawl.store.schedule.rounds import last_round, round_lock

# Another machine's clock may be a little ahead of ours.
_SKEW_MS = 2000
logger = logging.getLogger(__name__)
_LOOK_SECONDS = 0.5
_SAME_TIME_MS = 250


class DueTime:
    """Says when a thread is due. It asks the store, since any process may have run a round."""

    def __init__(self, db: Database, name: str, *, at_once: bool) -> None:
        self._db, self._name, self._is_forced = db, name, at_once
        self._made = self._resting = time.monotonic()
        self._first = self._latest = self._last_finished()

    def seconds_left(self, timing: Timing) -> float | None:
        """Return the time to the next round, or None when none is planned."""
        thread = threads.get_thread(self._db, self._name)
        last = last_round(self._db, self._name)
        if last and not last.is_unfinished and last.id != self._latest:
            self._latest, self._resting = last.id, time.monotonic()
        has_run = self._latest != self._first
        if thread.requested or (self._is_forced and not has_run):
            return 0
        start_left = 0 if has_run else self._made + timing.start - time.monotonic()
        if last and last.is_unfinished:
            return max(start_left, 0)
        if not (timing.auto or self._is_forced):
            return None
        if not timing.repeats or (last is None and timing.cron is None):
            return None if has_run else max(start_left, 0)
        now, since = now_ms(), thread.rests_since
        if since > now + _SKEW_MS:
            # The clock was set back. Left as it is, the pause would outlast any restart.
            rest = partial(threads.rest_from_now, self._db, self._name)
            self._db.retry_transaction(rest, wait=False)
            since = now
        failed = last is not None and last.state is State.FAILED
        waited = time.monotonic() - self._resting
        return max(timing.pause_left(since, now, waited, failed), start_left, 0)

    def _last_finished(self) -> int | None:
        last = last_round(self._db, self._name)
        return last.id if last and not last.is_unfinished else None


@dataclass
class _Slot:
    alarm: DueTime
    is_new: bool = True
    job: Job | None = None
    at: int | None = None
    running: asyncio.Task[None] | None = None


class Scheduler:
    def __init__(self, place: StepEnvironment, crontab: LiveCrontab) -> None:
        self._place, self._db, self._crontab = place, place.db, crontab
        self._slots: dict[str, _Slot] = {}
        # By default, a job that is a second late is dropped.
        self._jobs = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
        self._sender = Outbox(place.db)
        self._turns = round_turns()
        self._trouble: str | None = None

    async def run(self) -> None:
        """Run until cancelled. Rounds under way are left so that a restart carries them on."""
        presence = threads.scheduler_lock(self._db)
        is_present = False
        self._jobs.start()
        try:
            while True:
                with self._outlasting_the_store():
                    is_present = is_present or presence.try_acquire()
                    await self._look()
                await asyncio.sleep(_LOOK_SECONDS)
        finally:
            self._jobs.pause()
            running = [slot.running for slot in self._slots.values() if slot.running]
            self._slots = {}
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
            await self._sender.close()
            self._jobs.shutdown()
            presence.release()

    async def _look(self) -> None:
        self._crontab.refresh()
        await self._crontab.publish(self._db)
        for name in list(self._crontab.plans):
            if name not in self._slots:
                alarm = DueTime(self._db, name, at_once=self._crontab.only is not None)
                self._slots[name] = _Slot(alarm)
            await self._arm(name)
        await self._sender.look(self._crontab.plans)

    def _seconds_left(self, name: str) -> float | None:
        plan = self._crontab.plans.get(name)
        if plan is None:
            return None
        if not plan.is_sound:
            # A request is answered by a failed round, which names the mistakes.
            return 0 if threads.get_thread(self._db, name).requested else None
        return self._slots[name].alarm.seconds_left(plan.thread.timing)

    async def _arm(self, name: str) -> None:
        slot = self._slots[name]
        if slot.running:
            return
        left = self._seconds_left(name)
        at = None if left is None else now_ms() + math.ceil(left * 1000)
        if slot.job and at and slot.at and abs(at - slot.at) < _SAME_TIME_MS:
            return
        if slot.job:
            with suppress(JobLookupError):
                slot.job.remove()
        is_news = left != 0 and (at or slot.job or slot.is_new)
        slot.at, slot.job, slot.is_new = at, None, False
        if at is not None:
            when = datetime.fromtimestamp(at / 1000, UTC)
            slot.job = self._jobs.add_job(self._take_turn, "date", run_date=when, args=[name])
        if is_news:
            await self._db.write(partial(threads.set_next, self._db, name, at))

    async def _take_turn(self, name: str) -> None:
        slot = self._slots.get(name)
        if slot is None or slot.running:
            return
        slot.at, slot.running = None, asyncio.current_task()
        # APScheduler would log the cancellation as the job's error.
        with suppress(asyncio.CancelledError, Disconnected), self._outlasting_the_store():
            try:
                async with self._turns:
                    was_free = await self._run_if_due(name)
            finally:
                slot.running = None
            if was_free and name in self._slots:
                await self._arm(name)

    async def _run_if_due(self, name: str) -> bool:
        """Run a round if one is due. Return False if another process has the thread."""
        lock = round_lock(self._db, name)
        if not lock.try_acquire():
            return False
        try:
            # Only under the lock is it sure that no other scheduler has just run this round.
            self._crontab.refresh()
            left = self._seconds_left(name)
            if left == 0:
                plan = self._crontab.plans[name]
                if not (plan.is_sound and await hand_over(self._db, lock, self._crontab, plan)):
                    await self._run(plan)
            return True
        finally:
            lock.release()

    async def _run(self, plan: Plan) -> None:
        """Run a round whose caches and garbage end with it, so that memory stays level."""
        with open_store(self._db.location) as db:
            await run_round(replace(self._place, db=db), self._crontab, plan)
        self._trouble = None
        gc.collect()

    @contextmanager
    def _outlasting_the_store(self) -> Iterator[None]:
        """Log a fault of the store, such as a full disk, once. The next look tries again."""
        try:
            yield
        except Disconnected:
            raise
        except StoreError as error:
            if str(error) != self._trouble:
                logger.error("%s", error)
            self._trouble = str(error)
