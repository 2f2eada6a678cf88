"""Send the messages that wait, in order, and try again with growing pauses."""

import asyncio
import hashlib
import logging
from collections.abc import Mapping
from functools import lru_cache, partial

from marshal_crawl.errors import StoreError
from marshal_crawl.model.themes.clues import retry_pause_ms
from marshal_crawl.model.times import now_ms
from marshal_crawl.schedule.notify.services import Failure, send
from marshal_crawl.schedule.plan import Plan
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.schedule import notices
from marshal_crawl.store.schedule.notices import Waiting

logger = logging.getLogger(__name__)
_LONGEST_PAUSE_MS = 15 * 60_000
_MOST_AT_ONCE = 16


def recipients_of(plan: Plan) -> str:
    """Return a mark for each of a thread's URLs, which tells them apart and gives none away."""
    return " ".join(map(_mark, plan.thread.notify.urls))


@lru_cache(maxsize=1024)
def _mark(url: str) -> str:
    return hashlib.scrypt(url.encode(), salt=b"notify", n=2**12, r=8, p=1, dklen=4).hex()


def present_target(target: int, then: list[str], now: list[str]) -> int | None:
    """Return where a recipient stands after an edit of the crontab, or None if it is removed."""
    if then[target] in now:
        return now.index(then[target])
    if len(then) != len(now):
        return None
    # A URL is corrected only where no line was removed, added or moved.
    pairs = zip(then, now, strict=True)
    return target if all(a == b or (a not in now and b not in then) for a, b in pairs) else None


class Outbox:
    """Sends to each target in a task of its own, so that a slow one keeps nothing else waiting."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._tasks: dict[tuple[str, int], asyncio.Task[None]] = {}
        self._turns = asyncio.Semaphore(_MOST_AT_ONCE)
        self._tried: set[tuple[str, int]] = set()
        # Each process tells of a message's failure once, and again if the cause changes.
        self._logged: dict[tuple[str, int], tuple[int, str]] = {}

    async def look(self, plans: Mapping[str, Plan]) -> None:
        """Start sending what is due. A new process does not wait for a pause."""
        sound = {name: plan for name, plan in plans.items() if plan.is_sound}
        heads = [each for each in notices.first_waiting(self._db) if each.thread in sound]
        if edited := {w.thread for w in heads if w.recipients != recipients_of(sound[w.thread])}:
            for name in edited:
                for number in await self._db.write(partial(self._readdress, sound[name])):
                    logger.warning(
                        "%s: notify number %d is removed, with its messages.", name, number
                    )
            heads = [each for each in notices.first_waiting(self._db) if each.thread in sound]
        for waiting in heads:
            place = (waiting.thread, waiting.target)
            # A pause past the longest means that the clock was set back.
            is_paused = 0 < waiting.retry_at - now_ms() <= _LONGEST_PAUSE_MS
            is_busy = place in self._tasks and not self._tasks[place].done()
            if not is_busy and not (is_paused and place in self._tried):
                self._tried.add(place)
                self._tasks[place] = asyncio.create_task(self._drain(sound[place[0]], place[1]))

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks.values())

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _readdress(self, plan: Plan) -> set[int]:
        """Follow an edit of a thread's URLs, and return the numbers of those that are removed."""
        now, removed = recipients_of(plan), set()
        for waiting in notices.waiting_for(self._db, plan.name):
            if waiting.recipients == now:
                continue
            # A message of store format 1 knows only its position.
            then = (waiting.recipients or now).split()
            is_known = waiting.target < len(then)
            target = present_target(waiting.target, then, now.split()) if is_known else None
            if target is None:
                notices.drop_notice(self._db, waiting.id)
                removed.add(waiting.target + 1)
            else:
                notices.readdress_notice(self._db, waiting.id, target, now)
        return removed

    async def _drain(self, plan: Plan, target: int) -> None:
        async with self._turns:
            lock = notices.sender_lock(self._db, plan.name, target)
            try:
                if lock.try_acquire():
                    await self._send_in_order(plan, target)
            except StoreError as error:
                logger.debug("%s", error)
            finally:
                lock.release()

    async def _send_in_order(self, plan: Plan, target: int) -> None:
        """Send until a failure. Behind a refusal, a later message shows what was at fault."""
        refused: list[tuple[Waiting, str]] = []
        for waiting in notices.waiting_for(self._db, plan.name, target):
            if waiting.recipients != recipients_of(plan):
                return
            if refused and waiting.attempts:
                continue
            failure = await asyncio.to_thread(send, plan.thread.notify.urls[target], waiting.notice)
            if failure is None:
                await self._db.write(partial(notices.drop_notice, self._db, waiting.id))
                while refused:
                    await self._set_aside(*refused.pop(0))
            elif failure.blames_message:
                await self._set_aside(waiting, failure.cause)
            else:
                await self._postpone(waiting, failure)
                if not failure.is_refusal:
                    return
                refused.append((waiting, failure.cause))

    async def _set_aside(self, waiting: Waiting, cause: str) -> None:
        await self._db.write(partial(notices.set_notice_aside, self._db, waiting.id, cause))
        message = "%s: notify number %d refuses a message, which is set aside. %s."
        logger.warning(message, waiting.thread, waiting.target + 1, cause)

    async def _postpone(self, waiting: Waiting, failure: Failure) -> None:
        place, cause = (waiting.thread, waiting.target), failure.cause
        if (waiting.id, cause) != self._logged.get(place):
            self._logged[place] = waiting.id, cause
            logger.warning(
                "%s: a message could not be sent to notify number %d, and will be tried again. %s.",
                *(waiting.thread, waiting.target + 1, cause),
            )
        retry_at = now_ms() + min(retry_pause_ms(waiting.attempts + 1), _LONGEST_PAUSE_MS)
        await self._db.write(
            partial(notices.postpone_notice, self._db, waiting.id, retry_at, cause)
        )
