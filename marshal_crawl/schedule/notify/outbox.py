"""Sending the messages that wait, in order, and trying again with growing pauses."""

import asyncio
import logging
from collections.abc import Mapping

from marshal_crawl.errors import StoreError
from marshal_crawl.model.themes.clues import retry_pause_ms
from marshal_crawl.model.times import now_ms
from marshal_crawl.schedule.notify.services import send
from marshal_crawl.schedule.plan import Plan
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.schedule import notices
from marshal_crawl.store.schedule.notices import Waiting

logger = logging.getLogger(__name__)
_LONGEST_PAUSE_MS = 15 * 60_000


class Outbox:
    """Each target has a task of its own, so a slow one keeps no other, and no round, waiting."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._tasks: dict[tuple[str, int], asyncio.Task[None]] = {}
        self._tried: set[tuple[str, int]] = set()
        # Each process tells of a message's failure once, and again if the cause changes.
        self._logged: dict[tuple[str, int], tuple[int, str]] = {}

    def look(self, plans: Mapping[str, Plan]) -> None:
        """A new process does not wait for a pause. One past the longest means a wrong clock."""
        for waiting in notices.first_waiting(self._db):
            place, plan = (waiting.thread, waiting.target), plans.get(waiting.thread)
            is_paused = 0 < waiting.retry_at - now_ms() <= _LONGEST_PAUSE_MS
            is_busy = place in self._tasks and not self._tasks[place].done()
            if plan and plan.is_sound and not is_busy and not (is_paused and place in self._tried):
                self._tried.add(place)
                self._tasks[place] = asyncio.create_task(self._drain(plan, waiting.target))

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks.values())

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _drain(self, plan: Plan, target: int) -> None:
        lock = notices.sender_lock(self._db, plan.name, target)
        try:
            if lock.try_acquire():
                while (waiting := self._next(plan, target)) and await self._send(plan, waiting):
                    notices.drop_notice(self._db, waiting.id)
        except StoreError as error:
            logger.debug("%s", error)
        finally:
            lock.release()

    def _next(self, plan: Plan, target: int) -> Waiting | None:
        heads = notices.first_waiting(self._db)
        return next((w for w in heads if (w.thread, w.target) == (plan.name, target)), None)

    async def _send(self, plan: Plan, waiting: Waiting) -> bool:
        """Whether it is dealt with."""
        urls, number = plan.thread.notify.urls, waiting.target + 1
        if number > len(urls):
            logger.warning("%s: notify number %d is removed, with its message.", plan.name, number)
            return True
        cause = await asyncio.to_thread(send, urls[waiting.target], waiting.notice)
        if cause is None:
            return True
        if (waiting.id, cause) != self._logged.get(place := (plan.name, waiting.target)):
            self._logged[place] = waiting.id, cause
            logger.warning(
                "%s: a message could not be sent to notify number %d, and will be tried again. %s.",
                *(plan.name, number, cause),
            )
        pause = min(retry_pause_ms(waiting.attempts + 1), _LONGEST_PAUSE_MS)
        notices.postpone_notice(self._db, waiting.id, now_ms() + pause, cause)
        return False
