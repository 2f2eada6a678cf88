"""Finish a run: hold it, or bring its pages into force. `accept` does that for a held one.

A site's first harvest has nothing to protect, and is published as it goes. Publishing bears
repeating, so after a kill the same command carries on.
"""

import asyncio
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from marshal_crawl.changes.detect import Verdicts, track_changes, track_passed_over
from marshal_crawl.changes.gone import declare_gone, missed_pages
from marshal_crawl.errors import RunFailed
from marshal_crawl.harvest.gone import GoneVerifier
from marshal_crawl.harvest.judge import HarvestJudge
from marshal_crawl.harvest.variants import respelled
from marshal_crawl.model.job import Job, stored_job
from marshal_crawl.model.outcome import Outcome, State, counted
from marshal_crawl.model.page import Skip
from marshal_crawl.store.db.database import Database, writing_to
from marshal_crawl.store.packing import count_superseded, pack_superseded
from marshal_crawl.store.pages import holds, latest, reached, runs
from marshal_crawl.store.pages.changes import (
    adopt_from_queries,
    count_changes,
    log_changes,
    log_ignored,
)
from marshal_crawl.store.pages.expiry import expire_bookkeeping
from marshal_crawl.store.pages.reached import Absent
from marshal_crawl.store.pages.results import publish_assets
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import Visit, Visits, visits_by_id

if TYPE_CHECKING:
    from marshal_crawl.changes.survey import Survey

_NOTICE = (
    "{} seems to have shown a notice, such as a maintenance page, in place of its links. "
    "The pages below it keep their rows."
)
# Packing begins with a look at the whole latest state, which a small query should not wait for.
_WORTH_A_QUERYS_TIME = 1000
_AT_ONCE = 500
_BATCHES_BEFORE_TEMPLATE = 10


def publish_pages(
    db: Database, job: Job, run: Run, rows: Sequence[Visit], verdicts: Verdicts | None = None
) -> None:
    """Log the changes of these rows and make them the latest state, inside a transaction."""
    # Documents keep no body, so they must not displace pages that have one.
    if job.recipe is None:
        track_changes(db, job, run, rows, verdicts)
        latest.publish(db, job, rows)


def _survey_of(db: Database, job: Job, run: Run) -> "Survey | None":
    if not run.is_recrawl or job.recipe is not None:
        return None
    # A first harvest compares nothing, and does not pay for this import.
    from marshal_crawl.changes.survey import Survey

    return Survey(db, job, run)


def _writes_to_publish(
    db: Database, job: Job, run: Run, gone: Sequence[Absent], survey: "Survey | None"
) -> Iterator[Callable[[], None]]:
    """Yield the short transactions that bring what is left of a run into force."""
    for assets in holds.assets_of(db, run) if run.is_recrawl else ():
        yield partial(publish_assets, db, run, assets)
    declaring = [partial(declare_gone, db, run, gone)] if gone else []
    yield from _writes_of_recrawl(db, job, run, declaring, survey) if survey else declaring
    if job.recipe is None and job.is_selective:
        for visits in Visits(db, run.id).labelled():
            yield partial(track_passed_over, db, job, run, visits)
    if not run.is_query:
        yield partial(adopt_from_queries, db, run)
        if job.recipe is None:
            yield partial(log_ignored, db, run)


def _writes_of_recrawl(
    db: Database, job: Job, run: Run, declaring_gone: Sequence[Callable[[], None]], survey: "Survey"
) -> Iterator[Callable[[], None]]:
    """Yield those of the edited, gone and new pages, their echoes, the template, and the rest."""

    def publish(ids: list[int]) -> None:
        visits = {visit.id: visit for visit in visits_by_id(db, ids)}
        publish_pages(db, job, run, [visits[each] for each in ids], survey.verdicts)

    def in_batches(ids: list[int]) -> list[Callable[[], None]]:
        return [partial(publish, ids[at : at + _AT_ONCE]) for at in range(0, len(ids), _AT_ONCE)]

    writes = [*in_batches(survey.edited), *declaring_gone, *in_batches(survey.new + survey.echoes)]

    def write_with_template() -> None:
        # A page that is published has lost its old version, so a kill must not come between.
        for write in writes[:_BATCHES_BEFORE_TEMPLATE]:
            write()
        log_changes(db, run, survey.templates)

    is_joined = bool(survey.templates)
    yield from [write_with_template, *writes[_BATCHES_BEFORE_TEMPLATE:]] if is_joined else writes
    reported = {*survey.edited, *survey.new, *survey.echoes}
    for visits in Visits(db, run.id).labelled():
        rest = [visit for visit in visits if not visit.skip and visit.id not in reported]
        yield partial(publish_pages, db, job, run, rest, survey.verdicts)


class RunFinisher:
    def __init__(self, db: Database, job: Job, run: Run, verifier: GoneVerifier) -> None:
        self._db = db
        self._job = job
        self._run = run
        self._verifier = verifier

    async def close(
        self, state: State, message: str | None, outcome: Outcome
    ) -> tuple[State, str | None]:
        """Judge a walk that ended in this state, and return how its run ends."""
        db, run = self._db, self._run
        if state is State.FAILED:
            return state, message
        judge = HarvestJudge(db, run)
        gone: list[Absent] = []
        if run.is_recrawl:
            await _run_through(judge.read(Visits(db, run.id).labelled()))
            if state is not State.STOPPED and self._job.follows_links:
                gone = await self._find_gone(judge, state, outcome)
        if reason := judge.reason_to_hold():
            await db.write(partial(holds.save_held_pages, db, run, judge.faults))
            return State.HELD, (
                f"The round is held, and the last good rows stay: {reason}. The next good round "
                "ends the hold. If the site is meant to be so, run "
                f"`marshal-crawl accept --site {shlex.quote(run.url)}`."
            )
        if survey := _survey_of(db, self._job, run):
            await _run_through(survey.read())
            if state is not State.STOPPED:
                await survey.find_volatile(self._verifier.source_of)
            await _run_through(survey.settle())
        for write in _writes_to_publish(db, self._job, run, gone, survey):
            await db.write(write)
            await asyncio.sleep(0)
        if run.is_recrawl:
            await db.write(partial(holds.forget_held_pages, db, run))
            if changes := Counter(count_changes(db, run.id)):
                outcome.advice["changes"] = f"Changes: {counted(changes)}."
        await db.write(partial(expire_bookkeeping, db, run))
        if count_superseded(db) >= (_WORTH_A_QUERYS_TIME if run.is_query else 1):
            await pack_superseded(db)
            for release in db.release_space():
                await db.write(release)
                await asyncio.sleep(0)
        if (
            state is State.DONE
            and self._job.asset_tables
            and (lack := holds.missing_asset(db, run))
        ):
            url, error, has_failed = lack
            # It failed before an interruption, or else we were not allowed to ask for it.
            if has_failed:
                return State.INCOMPLETE, f"{url[:200]}: {error}."
            outcome.advice["asset"] = f"Not every asset was fetched. {url[:200]}: {error}."
        return state, message

    async def close_if_stopped(self, outcome: Outcome) -> None:
        """Judge what a query read before it stopped, since no query is resumed."""
        if outcome.state is State.STOPPED and self._run.is_recrawl:
            ending = await self.close(outcome.state, outcome.message, outcome)
            outcome.state, outcome.message = ending

    async def _find_gone(self, judge: HarvestJudge, state: State, outcome: Outcome) -> list[Absent]:
        db, run = self._db, self._run
        absent = reached.absent_pages(db, run)
        if self._job.options.curbs_variants:
            # A page that the run has under another spelling is forgotten without a word.
            copies = respelled([page.url for page in absent], Visits(db, run.id))
            absent = [p._replace(present=0) if p.url in copies else p for p in absent]
        missed = [] if outcome.skipped[Skip.MAX_PAGES] else missed_pages(db, run, absent)
        gone, notices = await self._verifier.sort_out(missed, state is State.DONE)
        judge.add_notices(notices, self._job.first_url)
        judge.add_absent(absent, chain(gone, *notices.values()))
        # Too few for a hold may be the soft 404 of a closed section, so the run is not incomplete.
        if notices:
            outcome.advice["notice"] = _NOTICE.format(next(iter(notices)))
        return gone


async def _run_through(steps: Iterable[None]) -> None:
    for _ in steps:
        await asyncio.sleep(0)


def accept_run(db: Database, run_id: int) -> Counter[str]:
    """Bring a held run into force, and return the counts of `new`, `changed` and `gone` pages."""
    run = runs.get_run(db, run_id)
    lock = runs.harvest_lock(db, run.identity)
    if not lock.try_acquire():
        raise RunFailed(f"{run.site} is being harvested. Try again when that has ended.")
    try:
        with writing_to(runs.scope_of(run.site)):
            if run_id not in (each.id for each in holds.held_runs(db, run.site)):
                raise RunFailed(f"Run {run_id} is not held, or a later round has taken its place.")
            if not run.description.get("recipe"):
                going = {page.old_visit for page in holds.held_pages(db, run_id) if page.goes}
                gone = [page for page in reached.absent_pages(db, run) if page.visit_id in going]
                job = stored_job(run.url, run.description)
                if survey := _survey_of(db, job, run):
                    for _ in chain(survey.read(), survey.settle()):
                        pass
                for write in _writes_to_publish(db, job, run, gone, survey):
                    db.retry_transaction(write)
            with db.transaction():
                holds.forget_held_pages(db, run)
                runs.set_state(db, run_id, State.DONE, "It was held, and has been accepted.")
    finally:
        lock.release()
    return Counter(count_changes(db, run_id))
