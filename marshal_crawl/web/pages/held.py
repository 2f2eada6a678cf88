"""Show a held round beside what is in force, and let the administrator accept or repair it."""

from collections.abc import Callable
from hashlib import sha256
from heapq import nlargest
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from aiohttp import web

from marshal_crawl.changes.compare import ReadableVersion
from marshal_crawl.errors import BadInput, NotStored, OutputError, RunFailed
from marshal_crawl.harvest.publish import accept_run
from marshal_crawl.model.limits import KB
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.baselines import versions
from marshal_crawl.store.pages.holds import HeldPage, count_held_pages, held_pages, held_runs
from marshal_crawl.store.search.index import private_themes
from marshal_crawl.store.themes.holds import all_holds, is_small
from marshal_crawl.store.themes.themes import last_crawl_mark
from marshal_crawl.themes.accept import accept
from marshal_crawl.themes.held import clues_at_fault, held_round
from marshal_crawl.themes.loader import FOLDER
from marshal_crawl.web.context import context
from marshal_crawl.web.pages.home import see_other
from marshal_crawl.web.pages.render import Values, render
from marshal_crawl.web.pages.request import PageRequest, link

if TYPE_CHECKING:
    from marshal_crawl.themes.repair import Repair

T = TypeVar("T")
routes = web.RouteTableDef()
_PAGES = 20
_LINES = 3
# Pages and bytes. A proposal parses them all, so for more it is made only on request.
_REPAIRED_UNASKED = (40, 200 * KB)


class HoldNotice(NamedTuple):
    name: str
    reason: str
    address: str
    is_theme: bool


def visible_holds(db: Database, asked: PageRequest, theme: str | None = None) -> list[HoldNotice]:
    """Return one theme's hold, or else those of all themes and sites."""
    hidden = private_themes(db) if asked.public_only else []
    found = [
        HoldNotice(each.theme, each.reason, link("held", theme=each.theme), True)
        for each in all_holds(db)
        if each.theme not in hidden and theme in (None, each.theme)
    ]
    return found + [
        HoldNotice(run.site, _reason(run.outcome.message), link("held", run=run.id), False)
        for run in ([] if theme else held_runs(db))
        if run.account is None or not asked.public_only
    ]


@routes.get("/held")
async def held(request: web.Request) -> web.Response:
    asked, folder = PageRequest.of(request), context(request).folder / FOLDER

    def show(db: Database) -> web.Response:
        if asked.text("run"):
            return render("held_run.html", asked, _held_run(db, asked))
        return render("held.html", asked, _held_theme(db, asked, folder))

    return await context(request).in_thread(show)


@routes.post("/accept")
async def accept_round(request: web.Request) -> web.Response:
    asked = PageRequest.of(request)
    if run_id := asked.number("run"):
        await _decide(request, lambda db: accept_run(db, run_id))
        return see_other(link("site-changes", run=run_id))
    theme, seen = asked.text("theme"), asked.text("seen") or None

    def release(db: Database) -> str | None:
        return None if accept(db, theme, seen) is None else last_crawl_mark(db, theme)

    return see_other(link("theme-changes", theme=theme, accepted=await _decide(request, release)))


@routes.post("/repair")
async def repair_theme(request: web.Request) -> web.Response:
    from marshal_crawl.themes.repair import apply_repair, propose_repair

    asked, folder = PageRequest.of(request), context(request).folder / FOLDER

    def repair(db: Database) -> str:
        theme = asked.theme(db)
        proposal = propose_repair(db, folder, theme)
        if _digest(proposal) != asked.text("seen"):
            raise RunFailed("The repair is no longer the one that you saw. Look at it again.")
        if apply_repair(db, folder, theme, proposal).is_applied:
            return link("theme-changes", theme=theme, repaired=last_crawl_mark(db, theme))
        return link("held", theme=theme, repair=1)

    return see_other(await _decide(request, repair))


async def _decide(request: web.Request, work: Callable[[Database], T]) -> T:
    try:
        return await context(request).in_thread(work)
    except (RunFailed, OutputError) as error:
        raise web.HTTPConflict(text=str(error)) from None


def _reason(message: str | None) -> str:
    """Return the cause in a held run's message, without the advice for a shell."""
    return (message or "").partition(": ")[2].rpartition(". The next good round")[0] or "see why"


def _held_run(db: Database, asked: PageRequest) -> Values:
    run = asked.run(db)
    is_held = any(each.id == run.id for each in held_runs(db, run.site))
    count, going = count_held_pages(db, run.id)
    pages = islice(held_pages(db, run.id, asked.number("at")), _PAGES if is_held else 0)
    return {
        "run": run,
        "is_held": is_held,
        "reason": _reason(run.outcome.message),
        "count": count,
        "going": going,
        "pages": [(each, *_both_sides(db, each)) for each in pages],
        "size": _PAGES,
    }


def _both_sides(db: Database, page: HeldPage) -> list[Values | None]:
    """Return the page in force and the held one, each with its longest lines of its own."""
    ids = [page.old_visit, page.new_visit]
    known = versions(db, [each for each in ids if each])
    sides = [known.get(each or 0) for each in ids]
    old, new = (
        (ReadableVersion(db, each).text or "").splitlines()
        if each and each.text is not None and page.new_visit
        else []
        for each in sides
    )
    own = [[line for line in a if line not in b] for a, b in ((old, set(new)), (new, set(old)))]
    return [
        {"version": side, "lines": nlargest(_LINES, lines, key=len)} if side else None
        for side, lines in zip(sides, own, strict=True)
    ]


def _held_theme(db: Database, asked: PageRequest, folder: Path) -> Values:
    theme, at = asked.theme(db), asked.number("at")
    seen = last_crawl_mark(db, theme)
    hold = next((each for each in all_holds(db) if each.theme == theme), None)
    values: Values = {"theme": theme, "hold": hold, "seen": seen, "size": _PAGES}
    if hold is None:
        return values
    found = held_round(db, theme)
    is_summarized = min(at + _PAGES, found.faults) <= len(found.clues)
    clues = islice(found.clues if is_summarized else clues_at_fault(db, theme), at, at + _PAGES)
    values |= found._asdict() | {"clues": list(clues), "repair": None, "no_repair": None}
    if asked.text("repair") or (not at and is_small(db, theme, *_REPAIRED_UNASKED)):
        from marshal_crawl.themes.repair import propose_repair

        try:
            values["repair"] = repair = propose_repair(db, folder, theme)
            values["digest"] = _digest(repair)
        except (BadInput, NotStored, RunFailed) as error:
            values["no_repair"] = str(error)
    return values


def _digest(repair: "Repair") -> str:
    seen = (repair.edits, repair.lost, sorted(repair.replayed.counts.items()))
    return sha256(repr(seen).encode()).hexdigest()[:24]
