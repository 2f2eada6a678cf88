"""Compare a run's final visits with their baselines, in the transaction that publishes them."""

from collections.abc import Sequence

from marshal_crawl.changes.compare import has_changed
from marshal_crawl.model.fetch_result import GONE_STATUSES
from marshal_crawl.model.job import Job
from marshal_crawl.model.page import Skip
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.baselines import (
    Baseline,
    baselines,
    overwritten,
    save_baselines,
    versions,
)
from marshal_crawl.store.pages.changes import Found, Kind, log_changes
from marshal_crawl.store.pages.reached import note_reached
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import Visit


def track_changes(db: Database, job: Job, run: Run, visits: Sequence[Visit]) -> None:
    """Log how the good visits differ from their baselines, and make them the new ones."""
    good = [visit for visit in visits if visit.good]
    if not good:
        return
    if job.follows_links:
        note_reached(db, run, [visit.id for visit in good])
    known = baselines(db, run.variant, [visit.key for visit in good])
    # A resumed run comes by with the same visits again, and another run may have overtaken it.
    newer = [v for v in good if v.key not in known or v.serial > known[v.key].serial]
    if job.options.javascript:
        # The source of a page that failed to render says nothing about what a reader sees.
        newer = [visit for visit in newer if not (visit.incomplete and visit.key in known)]
    found = [change for v in newer if (change := _change(db, job, known.get(v.key), v))]
    log_changes(db, run, found)
    save_baselines(
        db,
        run.variant,
        (
            Baseline(v.key, v.id, v.serial, int(v.status not in GONE_STATUSES), v.response_id)
            for v in newer
        ),
    )


def track_passed_over(db: Database, job: Job, run: Run, visits: Sequence[Visit]) -> None:
    """Note the pages that no store rule wants: they lead to others, and may be a 404."""
    unwanted = [visit for visit in visits if visit.skip == Skip.STORE_RULES and visit.good]
    note_reached(db, run, [visit.id for visit in unwanted])
    track_changes(db, job, run, [visit for visit in unwanted if visit.status in GONE_STATUSES])


def _change(db: Database, job: Job, old: Baseline | None, visit: Visit) -> Found | None:
    is_present = visit.status not in GONE_STATUSES
    if old is None or not old.present:
        new = Found(Kind.NEW, visit.url, visit.title, visit.status, None, visit.id)
        return new if is_present else None
    if old.response_id == visit.response_id and not job.options.javascript:
        return None
    both = versions(db, [old.visit_id, visit.id])
    before, after = both[old.visit_id], both[visit.id]
    old_visit: int | None = old.visit_id
    if old_visit == visit.id:  # A resumed run has tried its captures again.
        after = after._replace(links=None, rendered=None)
        before, old_visit = overwritten(db, after, old.response_id), None
    if not is_present:
        return Found(Kind.GONE, visit.url, before.title, visit.status, old_visit, visit.id)
    if has_changed(db, before, after, job.options.keys):
        return Found(Kind.CHANGED, visit.url, visit.title, visit.status, old_visit, visit.id)
    return None
