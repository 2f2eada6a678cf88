"""Run `scrape` in a terminal: write or show the rows, and say what was chosen."""

import asyncio
import shutil
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from marshal_crawl.cli.terminal import printable
from marshal_crawl.export.outputs import open_output
from marshal_crawl.export.tables import write_all
from marshal_crawl.model.outcome import count_of
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.crawl_step import NO_LIMIT
from marshal_crawl.model.themes.theme import URL_COLUMN
from marshal_crawl.runner import Runner, run
from marshal_crawl.themes.crawl import ThemeCrawl
from marshal_crawl.themes.scrape import Saving, Scrape, Scraped, list_step
from marshal_crawl.themes.scrape_files import secret_variables
from marshal_crawl.themes.scrape_plan import ListSummary, ScrapePlan, ScrapeRequest, plan_scrape
from marshal_crawl.themes.tally import ThemeOutcome

_ROWS_SHOWN = 10
_WIDEST_CELL = 40
_NARROWEST_CELL = 12
_REFRESH_SECONDS = 0.2
_INCOMPLETE = 3


def scrape_in_terminal(request: ScrapeRequest, saving: Saving | None, target: str | None) -> int:
    """Return the exit status. With no `target`, a pipe gets JSON Lines and a terminal a table."""
    if target is None and not sys.stdout.isatty():
        target = "-"
    if target:
        # A file that cannot be written is refused before anything is fetched.
        open_output(target, ()).discard()

    async def main(runner: Runner) -> int:
        plan = await runner.with_middlewares(lambda: plan_scrape(request, runner.network))
        _say(*_choices(plan))
        scrape = Scrape(request, plan, runner.network, lambda crawl: _run(runner, crawl))
        async with scrape.result(saving) as scraped:
            if target:
                count = write_all(open_output(target, scraped.columns), scraped.rows())
            else:
                count = _show([each.name for each in scraped.columns], scraped.rows())
        _say(_summary(scraped, count, target))
        if saving:
            _say(*_about_the_theme(request, plan, saving, scraped))
        return _INCOMPLETE if scraped.shortfall else 0

    return run(main)


async def _run(runner: Runner, crawl: ThemeCrawl) -> ThemeOutcome:
    if not sys.stderr.isatty():
        return await runner.theme(crawl)
    counter = asyncio.create_task(_count_pages(crawl))
    try:
        return await runner.theme(crawl)
    finally:
        counter.cancel()
        await asyncio.wait([counter])


async def _count_pages(crawl: ThemeCrawl) -> None:
    from rich.console import Console
    from rich.live import Live

    kind = "the list" if crawl.theme.start else "details"
    console = Console(stderr=True, highlight=False)
    with Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as line:
        while True:
            line.update(f"Pages of {kind}: {crawl.outcome.pages:,}", refresh=True)
            await asyncio.sleep(_REFRESH_SECONDS)


def _say(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def _choices(plan: ScrapePlan) -> Iterator[str]:
    each, paging = plan.extraction.each, plan.extraction.paging
    if each:
        place = " in the browser" if plan.in_browser else ""
        name = each.text or ("the JSON array" if each.json == "@" else each.json)
        yield f"List: {name}, {len(plan.first_rows):,} on the first page{place}."
    yield from (_other_list(other) for other in plan.lists if other.number != plan.chosen)
    if plan.scrolls:
        yield "Next page: by scrolling."
    elif paging:
        way = paging.text or ", ".join(f"{name} {value}" for name, value in paging.settings.items())
        yield f"Next page: {'by a click on ' if plan.extraction.next_click else ''}{way}."
    else:
        yield "Next page: none."


def _other_list(other: ListSummary) -> str:
    start = other.first_record[:_WIDEST_CELL]
    return f'  --list {other.number} would take {other.selector}, {other.count:,} like "{start}".'


def _summary(scraped: Scraped, count: int, target: str | None) -> str:
    pages, *details = (outcome.pages for outcome in scraped.outcomes)
    text = f"{count_of(count, 'record')} from {count_of(pages, 'page')}"
    text += "".join(f" and {count_of(each, 'detail page')}" for each in details)
    if target is None:
        text += ". -o FILE writes them all, such as -o records.xlsx"
    elif target != "-":
        text += f", written to {target}"
    return f"{text}." + (f" Incomplete: {scraped.shortfall}" if scraped.shortfall else "")


def _show(names: Sequence[str], rows: Iterator[Row]) -> int:
    """Print the first rows in as many columns as fit the terminal, and return the count of all."""
    from rich.cells import cell_len, set_cell_size

    first = list(islice(rows, _ROWS_SHOWN))
    room = shutil.get_terminal_size().columns
    lines = [""] * (len(first) + 1)
    hidden = []
    for name in names:
        cells = [name, *(_cell(row[name]) for row in first)]
        wanted = min(max(map(cell_len, cells)), _WIDEST_CELL)
        width = min(wanted, room)
        if name == URL_COLUMN or width < min(wanted, _NARROWEST_CELL):
            hidden.append(name)
            continue
        room -= width + 2
        cut = (set_cell_size(c, width - 1) + "…" if cell_len(c) > width else c for c in cells)
        lines = [f"{a}{set_cell_size(b, width)}  " for a, b in zip(lines, cut, strict=True)]
    print("\n".join(line.rstrip() for line in lines))
    _say(f"Not shown: {', '.join(hidden)}.")
    return len(first) + sum(1 for _ in rows)


def _cell(value: Any) -> str:
    return printable(", ".join(map(str, value)) if isinstance(value, list) else value)


def _about_the_theme(
    request: ScrapeRequest, plan: ScrapePlan, saving: Saving, scraped: Scraped
) -> Iterator[str]:
    name = saving.name
    yield f"Saved {' and '.join(map(str, scraped.saved))}."
    if variables := secret_variables(name, request.own_options):
        yield f"Secrets are not saved. Set these variables: {', '.join(variables.values())}."
    yield "To keep the records fresh, put this thread inside <crontab> in crontab.xml:"
    step = list_step(request, plan)
    crawl = {"theme": name, "depth": step.depth != NO_LIMIT and step.depth}
    if plan.scrolls and request.pages:
        crawl |= {
            "scrollMorePages": step.scroll_more_pages,
            "scrollWindowRatio": step.scroll_window_ratio,
        }
    steps: list[tuple[str, dict[str, Any]]] = [("renewClue", {"theme": name}), ("crawl", crawl)]
    for details in scraped.saved[1:]:
        steps += [(kind, {"theme": details.stem}) for kind in ("renewClue", "crawl")]
    export = {"theme": name, "details": bool(plan.clues) and "true", "to": f"results/{name}.csv"}
    yield f'  <thread name="{name}">'
    yield "    <parameter><auto>true</auto><start>0</start><period>3600</period></parameter>"
    for kind, values in [*steps, ("export", export)]:
        inner = "".join(f"<{key}>{value}</{key}>" for key, value in values.items() if value)
        yield f'    <step name="{kind}">{inner}</step>'
    yield "  </thread>"
