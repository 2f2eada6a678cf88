"""Compare a run's final visits with their baselines, in the transaction that publishes them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from marshal_crawl.changes.compare import ReadableVersion
from marshal_crawl.extract.ignored import Ignored
from marshal_crawl.model.fetch_result import GONE_STATUSES
from marshal_crawl.model.job import Job
from marshal_crawl.model.page import Skip
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.baselines import (
    Baseline,
    Version,
    baselines,
    overwritten,
    save_baselines,
    versions,
)
from marshal_crawl.store.pages.changes import Found, Kind, log_changes
from marshal_crawl.store.pages.reached import note_reached
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import Visit

if TYPE_CHECKING:
    from marshal_crawl.changes.difference import Difference


class Verdict(NamedTuple):
    """Whether a page has a change of its own against this earlier visit."""

    old_visit: int
    has_changed: bool
    # The blocks that are not its own.
    omitted: Sequence[int] = ()
    # Whether it is a variant, and new or changed only as another page is.
    is_quiet: bool = False


Verdicts = Mapping[int, Verdict]


def track_changes(
    db: Database, job: Job, run: Run, visits: Sequence[Visit], verdicts: Verdicts | None = None
) -> None:
    """Log how the good visits differ from their baselines, and make them the new ones.

    A visit that has no verdict is compared alone, and so with no knowledge of the template.
    """
    if job.follows_links and (good := [visit.id for visit in visits if visit.good]):
        note_reached(db, run, good)
    if not (newer := to_compare(db, job, run, visits)):
        return
    found = (_change(db, job, run, old, visit, verdicts or {}) for visit, old in newer)
    quiet = {v.id for v, _ in newer if verdicts and v.id in verdicts and verdicts[v.id].is_quiet}
    log_changes(
        db, run, [f._replace(kind=Kind.VARIANT) if f.new_visit in quiet else f for f in found if f]
    )
    save_baselines(
        db,
        run.variant,
        (
            Baseline(v.key, v.id, v.serial, int(v.status not in GONE_STATUSES), v.response_id)
            for v, _ in newer
        ),
    )


def track_passed_over(db: Database, job: Job, run: Run, visits: Sequence[Visit]) -> None:
    """Note the pages that no store rule wants: they lead to others, and may be a 404."""
    unwanted = [visit for visit in visits if visit.skip == Skip.STORE_RULES and visit.good]
    note_reached(db, run, [visit.id for visit in unwanted])
    track_changes(db, job, run, [visit for visit in unwanted if visit.status in GONE_STATUSES])


def to_compare(
    db: Database, job: Job, run: Run, visits: Sequence[Visit]
) -> list[tuple[Visit, Baseline | None]]:
    """Return the visits that are to displace their baselines, each with its baseline."""
    good = [visit for visit in visits if visit.good]
    known = baselines(db, run.variant, [visit.key for visit in good])
    # A resumed run comes by with the same visits again, and another run may have overtaken it.
    newer = [v for v in good if v.key not in known or v.serial > known[v.key].serial]
    if job.options.javascript:
        # The source of a page that failed to render says nothing about what a reader sees.
        newer = [visit for visit in newer if not (visit.incomplete and visit.key in known)]
    return [(visit, known.get(visit.key)) for visit in newer]


def difference_of(
    db: Database, run: Run, old: Baseline, visit_id: int, known: Mapping[int, Version]
) -> "Difference":
    """Return how a visit differs from its baseline. `known` has the versions of both."""
    before, after = known[old.visit_id], known[visit_id]
    if old.visit_id == visit_id:  # A resumed run has tried its captures again.
        after = after._replace(links=None, rendered=None)
        before = overwritten(db, after, old.response_id)
    return difference_between(db, run, before, after)


def difference_between(db: Database, run: Run, old: Version, new: Version) -> "Difference":
    """Return how two versions differ, by the options of the run that fetched the new one."""
    # A first harvest compares nothing, and does not pay for this import.
    from marshal_crawl.changes.difference import Difference

    before, after = (ReadableVersion(db, each, Ignored.of(run.description)) for each in (old, new))
    return Difference(before, after, run.description.get("keys"))


def _change(
    db: Database, job: Job, run: Run, old: Baseline | None, visit: Visit, verdicts: Verdicts
) -> Found | None:
    is_present = visit.status not in GONE_STATUSES
    if old is None or not old.present:
        new = Found(Kind.NEW, visit.url, visit.title, visit.status, None, visit.id)
        return new if is_present else None
    if old.response_id == visit.response_id and not job.options.javascript:
        return None
    old_visit = None if old.visit_id == visit.id else old.visit_id
    if not is_present:
        title = versions(db, [old.visit_id])[old.visit_id].title
        return Found(Kind.GONE, visit.url, title, visit.status, old_visit, visit.id)
    verdict = verdicts.get(visit.id)
    # Another run may have come between the verdict and this transaction.
    if verdict is None or verdict.old_visit != old.visit_id:
        found = difference_of(db, run, old, visit.id, versions(db, [old.visit_id, visit.id]))
        has_changed = found.is_own or bool(found.title or found.links or found.edits)
        verdict = Verdict(old.visit_id, has_changed)
    change = Found(Kind.CHANGED, visit.url, visit.title, visit.status, old_visit, visit.id)
    return change._replace(blocks=verdict.omitted) if verdict.has_changed else None
