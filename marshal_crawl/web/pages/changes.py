"""Show what has changed on a site or in a theme, the edits first, and one record's history."""

from aiohttp import web

from marshal_crawl.changes.pages import describe
from marshal_crawl.changes.records import describer
from marshal_crawl.errors import NotStored
from marshal_crawl.model.times import DAY_MS, now_ms
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.overview import harvested_sites, theme_summaries
from marshal_crawl.store.pages import changes as page_log
from marshal_crawl.store.pages.expiry import require_kept
from marshal_crawl.store.pages.runs import Run, get_run, present_state, recent_runs
from marshal_crawl.store.themes import changes as record_log
from marshal_crawl.store.themes.holds import standing_of
from marshal_crawl.store.themes.themes import last_crawl_mark
from marshal_crawl.web.pages.held import visible_holds
from marshal_crawl.web.pages.render import Values, page
from marshal_crawl.web.pages.request import PageRequest

routes = web.RouteTableDef()
_CHANGES = 25
_RUNS = 30


@routes.get("/changes")
@page("changes.html")
def changes(db: Database, asked: PageRequest) -> Values:
    public_only = asked.public_only
    sites = [
        _about_run(db, asked, run) | {"counts": page_log.count_changes(db, run.id)}
        for site in harvested_sites(db, public_only=public_only)
        for run in recent_runs(db, 1, site, public_only=public_only)
    ]
    themes = [
        _about_theme(db, each.name)
        | {"counts": record_log.count_by_kind(db, _latest_round(db, each.name))}
        for each in theme_summaries(db, public_only=public_only)
        if not each.is_uploaded
    ]
    return {"sites": sites, "themes": themes, "holds": visible_holds(db, asked)}


@routes.get("/site-changes")
@page("site_changes.html")
def site_changes(db: Database, asked: PageRequest) -> Values:
    """Show a run, or a site's latest run or `days`. With `whole`, one change with all its diff."""
    public_only, since = asked.public_only, _since(asked)
    run = asked.run(db) if asked.text("run") else None
    site = run.site if run else asked.text("site")
    runs = recent_runs(db, _RUNS, site, public_only=public_only) if site else []
    if (run := run or next(iter(runs), None)) is None:
        raise NotStored(f"There is no site {site[:100]!r} to show.")
    if since is None:
        require_kept(db, run.id, with_skipped=False)
    elif runs:
        run = runs[0]
    run_id, url = run.id if since is None else None, asked.text("url") or None
    wanted = page_log.ChangeFilter(site, run_id, since, public_only, url=url)
    size = 1 if asked.text("whole") else _CHANGES
    found = page_log.edits_first(db, wanted, asked.text("kind"), asked.number("at"), size)
    return _about_run(db, asked, run) | {
        "runs": runs if any(each.id == run.id for each in runs) else [*runs, run],
        "counts": page_log.count_by_kind(db, wanted),
        "changes": [describe(db, each) for each in found],
        "size": size,
    }


@routes.get("/theme-changes")
@page("theme_changes.html")
def theme_changes(db: Database, asked: PageRequest) -> Values:
    """Show a theme's latest round, a run or `days`. With `key` or `record`, its history."""
    theme, since = asked.theme(db), _since(asked)
    run_id = asked.number("run") if since is None else 0
    record_id, newest = asked.number("record"), record_log.crawl_of(db, theme)
    is_older = newest is not None and 0 < run_id < newest.id
    is_pruned = is_older and record_log.crawl_of(db, theme, run_id) is None
    if key := record_log.record_key(db, theme, record_id) if record_id else asked.text("key"):
        wanted = record_log.RecordFilter(theme, key=key)
    elif since is not None:
        wanted = record_log.RecordFilter(theme, since=since)
    elif run_id:
        # A record's last change outlives its run, and other pages link to that.
        if not is_pruned:
            record_log.require_crawl(db, theme, run_id)
        wanted = record_log.RecordFilter(theme, run_id=run_id)
    else:
        wanted = _latest_round(db, theme)
    found = record_log.edits_first(db, wanted, asked.text("kind"), asked.number("at"), _CHANGES)
    mark = last_crawl_mark(db, theme)
    return _about_theme(db, theme, run_id or None) | {
        "holds": visible_holds(db, asked, theme),
        "counts": record_log.count_by_kind(db, wanted),
        "changes": list(map(describer(db, theme), found)),
        "key": key,
        "is_pruned": is_pruned,
        "size": _CHANGES,
        # What the administrator has just done, for as long as it is the latest round.
        "decision": next(
            (n for n in ("accepted", "repaired") if asked.text(n) == mark != ""), None
        ),
    }


def _since(asked: PageRequest) -> int | None:
    days = asked.number("days")
    return max(now_ms() - days * DAY_MS, 0) if days else None


def _about_run(db: Database, asked: PageRequest, run: Run) -> Values:
    changed = page_log.last_run_with_changes(db, run, public_only=asked.public_only)
    return {
        "run": run,
        "state": present_state(db, run),
        "changed": changed and get_run(db, changed),
    }


def _about_theme(db: Database, theme: str, run_id: int | None = None) -> Values:
    return {
        "theme": theme,
        "crawl": record_log.crawl_of(db, theme, run_id),
        "is_held": standing_of(db, theme).hold_reason is not None,
        "changed": record_log.last_change(db, theme),
    }


def _latest_round(db: Database, theme: str) -> record_log.RecordFilter:
    return record_log.RecordFilter(theme, after=standing_of(db, theme).round_after)
