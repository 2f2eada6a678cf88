"""Show how far harvests are, and what went wrong in them."""

from itertools import islice

from aiohttp import web

from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages import errors as page_errors
from marshal_crawl.store.pages.changes import count_changes
from marshal_crawl.store.pages.expiry import PRUNED, WHOLE, how_much_is_kept
from marshal_crawl.store.pages.runs import Run, present_state, recent_runs
from marshal_crawl.web.pages.render import Values, page
from marshal_crawl.web.pages.request import PageRequest

routes = web.RouteTableDef()
_RUNS = 50
_FAULTS = 20
_REFERRERS = 3
# Links are stored by the page that has them, so finding all takes a pass over the run.
_URLS_SEARCHED = 3000


@routes.get("/harvests")
@page("harvests.html")
def harvests(db: Database, asked: PageRequest) -> Values:
    site, before = asked.text("site"), asked.number("before")
    runs = recent_runs(db, _RUNS + 1, site, before=before, public_only=asked.public_only)
    return {
        "runs": [_summary(db, run) for run in runs[:_RUNS]],
        "older": runs[_RUNS - 1].id if len(runs) > _RUNS else None,
    }


@routes.get("/harvest")
@page("harvest.html")
def harvest(db: Database, asked: PageRequest) -> Values:
    run = asked.run(db)
    summary = _summary(db, run)
    if summary["is_pruned"]:
        return summary
    broken = list(islice(page_errors.broken_urls(db, run, asked.number("at") - 1), _FAULTS + 1))
    errors = list(islice(page_errors.errors_of(db, run), _FAULTS + 1))
    referrers, has_all_referrers = _referrers(db, run, broken[:_FAULTS])
    return summary | {
        "changes": count_changes(db, run.id),
        "errors": errors[:_FAULTS],
        "has_more_errors": len(errors) > _FAULTS,
        "broken": broken[:_FAULTS],
        "more_broken": broken[_FAULTS].rank if len(broken) > _FAULTS else None,
        "referrers": referrers,
        "referrers_shown": _REFERRERS,
        "has_all_referrers": has_all_referrers,
    }


def _summary(db: Database, run: Run) -> Values:
    kept = how_much_is_kept(db, run.id)
    return {
        "run": run,
        "state": present_state(db, run),
        "broken_count": page_errors.count_broken(db, run),
        "is_pruned": kept == PRUNED,
        "has_left_out_urls": kept == WHOLE,
    }


def _referrers(
    db: Database, run: Run, broken: list[page_errors.Fault]
) -> tuple[dict[str, list[str]], bool]:
    """Return the pages that link to each URL, and whether these are all."""
    found = {each.url: [each.parent_url] if each.parent_url else [] for each in broken}
    for rank, url, targets in page_errors.links_to(db, run, broken):
        if rank >= _URLS_SEARCHED:
            return found, False
        for target in targets:
            if [url] != found[target][:1]:
                found[target].append(url)
    return found, True
