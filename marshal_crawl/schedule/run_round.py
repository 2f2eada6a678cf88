"""One round of one thread, from its first step or from the one that was interrupted."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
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


class Crontab(Protocol):
    def prepare(self, plan: Plan) -> dict[str, Theme]: ...

    def publish(self, db: Database) -> None: ...


@dataclass(frozen=True)
class RoundResult:
    state: State
    message: str | None = None
    exit_status: int = 0


async def run_round(place: StepEnvironment, crontab: Crontab, plan: Plan) -> RoundResult:
    """The caller holds the thread's lock. Only a store that fails makes this raise."""
    db = place.db
    round_id = rounds.begin_round(db, plan.name, plan.digest)
    start_watching(db, plan)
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
            rounds.set_round_state(db, round_id, State.INTERRUPTED)
        raise
    crontab.publish(db)
    telling = compose(db, plan, ending.state, ending.message)
    with db.transaction():
        rounds.end_round(db, plan.name, round_id, ending.state, ending.message)
        telling.save(db)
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
            rounds.save_step(round.db, round.id, position, StoredStep(planned.title, State.RUNNING))
            result = await _run_step(round, planned, was_begun=result is not None)
            rounds.save_step(round.db, round.id, position, result)
        message = f"{result.title}: {result.message}"
        if result.state is State.FAILED:
            # What comes later would send on a result that is empty or stale.
            return RoundResult(State.FAILED, message, 1)
        if result.state is State.INCOMPLETE and ending.state is State.DONE:
            ending = RoundResult(State.INCOMPLETE, message, 3)
    return ending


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
