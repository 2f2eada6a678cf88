"""Hand a round to a `marshal-crawl worker`, which has no copy of the crontab."""

import asyncio
from dataclasses import asdict, dataclass, replace
from time import monotonic
from typing import Any

from marshal_crawl.errors import BadInput
from marshal_crawl.model.accounts import MASK
from marshal_crawl.model.limits import limits
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.project import has_user_components
from marshal_crawl.schedule.crontab.markup import Element
from marshal_crawl.schedule.crontab.parameters import errors_among
from marshal_crawl.schedule.crontab.threads import read_thread
from marshal_crawl.schedule.plan import Plan, plan_of
from marshal_crawl.schedule.reload import LiveCrontab
from marshal_crawl.schedule.round import StepEnvironment
from marshal_crawl.schedule.run_round import run_round
from marshal_crawl.store.db.database import Database, Lock
from marshal_crawl.store.schedule.rounds import last_round, round_lock
from marshal_crawl.store.workers.workers import count_standing_by
from marshal_crawl.themes.theme_file import packed_theme, unpacked_theme
from marshal_crawl.workers.assignment import can_travel

_POLL_SECONDS = 0.05


async def hand_over(db: Database, lock: Lock, crontab: LiveCrontab, plan: Plan) -> bool:
    """Offer a round to the workers. With False, the caller keeps the lock and runs it."""
    if (
        not db.is_networked
        or not count_standing_by(db)
        or not (assignment := _assignment(crontab, plan))
    ):
        return False
    from marshal_crawl.workers.jobs import ROUND, Jobs

    before = _last(db, plan.name)
    jobs = Jobs(db)
    try:
        jobs.offer(ROUND, assignment | {"after": before})
        lock.release()
        deadline = monotonic() + limits().answer_seconds
        while _last(db, plan.name) == before and monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
    finally:
        jobs.close()
    return not lock.try_acquire() or _last(db, plan.name) != before


async def take_over(place: StepEnvironment, assignment: dict[str, Any]) -> None:
    """Does nothing if somebody has run the round meanwhile. Raises if it cannot run here."""
    plan = plan_of(read_thread(_element(assignment["thread"])))
    if errors := errors_among(plan.problems):
        raise BadInput(f"{plan.name}, {errors[0]}")
    themes = _CarriedThemes({each["name"]: unpacked_theme(each) for each in assignment["themes"]})
    lock = round_lock(place.db, plan.name)
    deadline = monotonic() + limits().answer_seconds
    while not lock.try_acquire():
        if monotonic() > deadline or _last(place.db, plan.name) != assignment["after"]:
            return
        await asyncio.sleep(_POLL_SECONDS)
    try:
        if _last(place.db, plan.name) == assignment["after"]:
            await run_round(place, themes, plan)
    finally:
        lock.release()


@dataclass(frozen=True)
class _CarriedThemes:
    themes: dict[str, Theme]

    def prepare(self, plan: Plan) -> dict[str, Theme]:
        return self.themes

    async def publish(self, db: Database) -> None:
        """Do nothing: the scheduler has the files, and tells the store of them."""


def _assignment(crontab: LiveCrontab, plan: Plan) -> dict[str, Any] | None:
    """Return a round as a job, or None if it must stay on this machine."""
    thread = plan.thread
    has_secret = any(MASK in text for _, text in thread.understood)
    if has_secret or has_user_components() or not all(each.step.can_travel for each in plan.steps):
        return None
    try:
        themes = crontab.prepare(plan).values()
    except BadInput:
        return None
    if not all(can_travel(theme.options) for theme in themes):
        return None
    values = [Element(name, thread.line, pieces=[text]) for name, text in thread.understood]
    children = [Element("parameter", thread.line, children=values), *thread.steps]
    element = Element("thread", thread.line, {"name": thread.name}, children)
    return {"thread": asdict(element), "themes": [packed_theme(theme) for theme in themes]}


def _element(packed: dict[str, Any]) -> Element:
    return replace(Element(**packed), children=[_element(each) for each in packed["children"]])


def _last(db: Database, thread: str) -> str:
    last = last_round(db, thread)
    return f"{last.id} {last.state}" if last else ""
