"""Run one round of one thread, from its first step or from the one that was interrupted."""

import asyncio
import logging
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from marshal_crawl.errors import BadInput, MarshalError, RunFailed, StoreError
from marshal_crawl.model.outcome import State
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.schedule.notify.message import compose, start_watching
from marshal_crawl.schedule.plan import Plan, PlannedStep
from marshal_crawl.schedule.round import Round, StepEnvironment
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.schedule import rounds
from marshal_crawl.store.schedule.rounds import StoredStep

logger = logging.getLogger(__name__)
_FINISHED = (State.DONE, State.INCOMPLETE)
# A round's connections, with those to the store and its locks, and its share of idle ones.
_FILES_OF_A_ROUND = 48
_MOST_FILES = 16_384
_LOOK_SECONDS = 0.25


class Crontab(Protocol):
    def prepare(self, plan: Plan) -> dict[str, Theme]: ...

    async def publish(self, db: Database) -> None: ...


@dataclass(frozen=True)
class RoundResult:
    state: State
    message: str | None = None
    exit_status: int = 0


def round_turns() -> asyncio.Semaphore:
    """Return turns for as many rounds at once as the process has open files for."""
    files = _MOST_FILES if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX")
    return asyncio.Semaphore(max(min(files, _MOST_FILES) // _FILES_OF_A_ROUND, 1))


async def run_round(place: StepEnvironment, crontab: Crontab, plan: Plan) -> RoundResult:
    """Run a round under the caller's lock. Only a store that fails makes this raise."""
    db = place.db

    def begin() -> int:
        start_watching(db, plan)
        return rounds.begin_round(db, plan.name, plan.digest)

    def end() -> None:
        rounds.end_round(db, plan.name, round_id, ending.state, ending.message)
        message.save(db)

    round_id = await db.write(begin)
    try:
        themes = crontab.prepare(plan)
        round = Round(
            place.runner, db, place.lasting_db, place.folder, round_id, plan.thread, themes
        )
        ending = await _run_steps(round, plan)
    except BadInput as error:
        ending = RoundResult(State.FAILED, str(error), error.exit_status)
    except asyncio.CancelledError:
        with suppress(StoreError):
            # If another writer has the store, the free lock shows the interruption.
            stop = partial(rounds.set_round_state, db, round_id, State.INTERRUPTED)
            db.retry_transaction(stop, wait=False)
        raise
    await crontab.publish(db)
    message = compose(db, plan, ending.state, ending.message)
    await db.write(end)
    level = logging.INFO if ending.state is State.DONE else logging.WARNING
    reason = f": {ending.message}" if ending.message else "."
    logger.log(level, "%s: round %d %s%s", plan.name, round_id, ending.state, reason)
    return ending


async def _run_steps(round: Round, plan: Plan) -> RoundResult:
    earlier = dict(enumerate(rounds.steps_of(round.db, round.id)))
    logger.info("%s: round %d %s.", plan.name, round.id, "goes on" if earlier else "begins")
    ending = RoundResult(State.DONE)
    for position, planned in enumerate(plan.steps):
        result = earlier.get(position)
        if result is None or result.state not in _FINISHED:
            result = await _record_step(round, position, planned, was_begun=result is not None)
        message = f"{result.title}: {result.message}"
        if result.state is State.FAILED:
            # What comes later would send on a result that is empty or stale.
            return RoundResult(State.FAILED, message, 1)
        if result.state is State.INCOMPLETE and ending.state is State.DONE:
            ending = RoundResult(State.INCOMPLETE, message, 3)
    return ending


async def _record_step(
    round: Round, position: int, planned: PlannedStep, was_begun: bool
) -> StoredStep:
    """Run a step, and store its start, its harvest's run as soon as there is one, and its end."""

    async def save(step: StoredStep) -> None:
        await round.db.write(partial(rounds.save_step, round.db, round.id, position, step))

    def run_id() -> int | None:
        return next((each.run_id for each in round.harvests), None)

    async def name_the_run() -> None:
        await asyncio.sleep(_LOOK_SECONDS)
        while round.harvests and run_id() is None:
            await asyncio.sleep(_LOOK_SECONDS)
        if round.harvests:
            await save(StoredStep(planned.title, State.RUNNING, None, run_id()))

    round.harvests.clear()
    await save(StoredStep(planned.title, State.RUNNING))
    naming = asyncio.create_task(name_the_run())
    try:
        result = await _run_step(round, planned, was_begun)
    finally:
        naming.cancel()
        await asyncio.gather(naming, return_exceptions=True)
    await save(result := replace(result, run_id=result.run_id or run_id()))
    return result


async def _run_step(round: Round, planned: PlannedStep, was_begun: bool) -> StoredStep:
    title = planned.title
    try:
        if was_begun and not planned.step.repeatable:
            raise RunFailed("It was interrupted and may have taken effect, so it is not repeated.")
        report = await round.watchdog.guard(planned.step.run(round))
        state = State.DONE if report.complete else State.INCOMPLETE
    except MarshalError as error:
        return StoredStep(title, State.FAILED, str(error))
    except Exception as error:
        logger.exception("%s: %s has a bug.", round.thread.name, title)
        return StoredStep(title, State.FAILED, f"It failed on an unexpected {error!r}.")
    logger.info("%s: %s: %s", round.thread.name, title, report.message)
    return StoredStep(title, state, report.message, report.run_id)
