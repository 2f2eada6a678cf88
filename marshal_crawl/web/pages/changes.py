"""What has changed on a site or in a theme."""

from itertools import islice

from aiohttp import web

from marshal_crawl.changes.pages import changes_of_site, describe
from marshal_crawl.changes.records import changes_of_theme
from marshal_crawl.model.times import DAY_MS, now_ms
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.overview import harvested_sites, theme_summaries
from marshal_crawl.store.pages.changes import ChangeFilter, count_changes
from marshal_crawl.store.pages.runs import recent_runs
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
    newest = [
        run
        for site in harvested_sites(db, public_only=public_only)
        for run in recent_runs(db, 1, site, public_only=public_only)
    ]
    themes = theme_summaries(db, public_only=public_only)
    return {
        "sites": [(run, count_changes(db, run.id)) for run in newest],
        "holds": visible_holds(db, asked),
        "themes": [theme for theme in themes if not theme.is_uploaded],
    }


@routes.get("/site-changes")
@page("site_changes.html")
def site_changes(db: Database, asked: PageRequest) -> Values:
    """With `whole`, one change with all of its diff."""
    run, kind = asked.run(db), asked.text("kind")
    wanted = ChangeFilter(run.site, run.id, public_only=asked.public_only)
    log = changes_of_site(db, wanted, asked.number("after"))
    count = 1 if asked.text("whole") else _CHANGES
    found = list(islice((each for each in log if kind in ("", each.kind)), count + 1))
    runs = recent_runs(db, _RUNS, run.site, public_only=asked.public_only)
    return {
        "run": run,
        "runs": runs if any(each.id == run.id for each in runs) else [*runs, run],
        "counts": count_changes(db, run.id),
        "changes": [describe(db, each) for each in found[:count]],
        "after": found[count - 1].cursor if len(found) > count else None,
    }


@routes.get("/theme-changes")
@page("theme_changes.html")
def theme_changes(db: Database, asked: PageRequest) -> Values:
    theme, kind, days = asked.theme(db), asked.text("kind"), asked.number("days")
    since = max(now_ms() - days * DAY_MS, 0) if days else None
    log = changes_of_theme(db, theme, asked.number("after") or None, since)
    found = list(islice((each for each in log if kind in ("", each["change"])), _CHANGES + 1))
    return {
        "theme": theme,
        "holds": visible_holds(db, asked, theme),
        "changes": found[:_CHANGES],
        "after": found[_CHANGES - 1]["cursor"] if len(found) > _CHANGES else None,
    }
