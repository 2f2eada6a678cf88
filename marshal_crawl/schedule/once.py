"""`schedule --once`: one round of each thread, side by side."""

import asyncio
import logging

from marshal_crawl.schedule.live import LiveCrontab
from marshal_crawl.schedule.notify.sending import Sender
from marshal_crawl.schedule.plan import Plan
from marshal_crawl.schedule.round import Workplace
from marshal_crawl.schedule.running import Ending, run_round
from marshal_crawl.store.rounds import round_lock

logger = logging.getLogger(__name__)
_WORST_FIRST = (2, 1, 3, 0)


async def run_once(place: Workplace, crontab: LiveCrontab) -> int:
    """Returns the worst exit status."""
    crontab.publish(place.db)
    tasks = [asyncio.create_task(_in_turn(place, crontab, plan)) for plan in crontab.started()]
    # Every round has ended, or recorded its interruption, before any error is raised.
    await asyncio.gather(*tasks, return_exceptions=True)
    sender = Sender(place.db)
    sender.look(crontab.plans)
    await sender.finish()
    return min((task.result().exit_status for task in tasks), key=_WORST_FIRST.index)


async def _in_turn(place: Workplace, crontab: LiveCrontab, plan: Plan) -> Ending:
    lock = round_lock(place.db, plan.name)
    if not lock.try_acquire():
        logger.info("%s: another process is running a round; waiting for it to end.", plan.name)
        await lock.acquire()
    try:
        return await run_round(place, crontab, plan)
    finally:
        lock.release()
