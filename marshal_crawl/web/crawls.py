"""Run the harvests and scrapes that the administrator starts from a page, as remote requests."""

import asyncio
import logging
import pickle
import secrets
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from marshal_crawl.download.addresses import Reach
from marshal_crawl.errors import MarshalError, NotStored, RunFailed, unexpected
from marshal_crawl.export.outputs import open_output
from marshal_crawl.export.tables import write_all
from marshal_crawl.export.whole_file import writing
from marshal_crawl.harvest.harvest import Harvest
from marshal_crawl.model.job import read_job
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.tables import PAGE, Column, Row
from marshal_crawl.runner import Runner
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.runs import harvest_lock, unfinished_run

if TYPE_CHECKING:
    from marshal_crawl.themes.crawl import ThemeCrawl
    from marshal_crawl.themes.scrape import Scraped
    from marshal_crawl.themes.scrape_plan import ListSummary, ScrapePlan, ScrapeRequest
    from marshal_crawl.themes.tally import ThemeOutcome

logger = logging.getLogger(__name__)
_LISTS_KEPT = 20
_ROWS_AT_ONCE = 200
_POLL_SECONDS = 0.02


@dataclass
class ScrapedRows:
    """A scrape's rows, which wait in a temporary folder to be downloaded."""

    columns: Sequence[Column]
    shortfall: str | None
    count: int = 0
    first: list[Row] = field(default_factory=list)
    _folder: TemporaryDirectory[str] = field(default_factory=TemporaryDirectory)

    async def keep(self, rows: Iterator[Row]) -> None:
        with writing(self._path), self._path.open("wb") as file:
            while some := list(islice(rows, _ROWS_AT_ONCE)):
                self.first, self.count = self.first or some, self.count + len(some)
                pickle.dump(some, file)
                await asyncio.sleep(0)

    def as_file(self, extension: str) -> Path:
        """Return a file of the rows, which is written at first need. This blocks."""
        path = self._path.with_suffix(f".{extension}")
        if not path.exists():
            write_all(open_output(str(path), self.columns), self._rows())
        return path

    def remove(self) -> None:
        self._folder.cleanup()

    @property
    def _path(self) -> Path:
        return Path(self._folder.name, "rows")

    def _rows(self) -> Iterator[Row]:
        with self._path.open("rb") as file, suppress(EOFError):
            while True:
                yield from pickle.load(file)


@dataclass
class ListScrape:
    """One list on its way: it gets a plan, then perhaps a run and its rows, or an error."""

    request: "ScrapeRequest"
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    # The page's lists, as last known, so that another can be chosen after a failure.
    offered: "Sequence[ListSummary]" = ()
    task: asyncio.Task[None] | None = None
    plan: "ScrapePlan | None" = None
    is_preview: bool = True
    # The list's crawl, then the details'.
    outcomes: list[Outcome] = field(default_factory=list)
    rows: ScrapedRows | None = None
    error: str | None = None

    @property
    def is_busy(self) -> bool:
        return self.task is not None and not self.task.done()

    @property
    def state(self) -> str:
        if self.is_busy:
            return State.RUNNING
        if self.rows:
            return State.INCOMPLETE if self.rows.shortfall else State.DONE
        return State.FAILED if self.error else "preview" if self.plan else State.STOPPED


class Crawls:
    """Owns the work that was started from the pages. Its owner must `close` it."""

    def __init__(self, runner: Runner, db: Database, reach: Reach) -> None:
        self._runner, self._db, self._reach = runner, db, reach
        self._tasks: set[asyncio.Task[Any]] = set()
        # Those under way.
        self.harvests: dict[asyncio.Task[Outcome], Harvest] = {}
        self.lists: dict[str, ListScrape] = {}

    async def start_harvest(self, connection: str) -> int:
        """Return the id of the harvest's run: a new one, or the one that is under way already."""
        job = read_job(PAGE, [("connection", connection)], remote=True)
        task = next((t for t, h in self.harvests.items() if h.job.identity == job.identity), None)
        if task is None:
            if harvest_lock(self._db, job.identity).is_taken():
                if running := unfinished_run(self._db, job.identity):
                    return running.id
                raise RunFailed("Another command has this harvest in hand. Try again shortly.")
            harvest = Harvest(job, self._db, self._runner.network, remote_reach=self._reach)
            task = self._start(self._runner.harvest(harvest))
            self.harvests[task] = harvest
            task.add_done_callback(self.harvests.pop)
        outcome = self.harvests[task].outcome
        while outcome.run_id is None and not task.done():
            await asyncio.wait([task], timeout=_POLL_SECONDS)
        if outcome.run_id is None:
            raise RunFailed(outcome.message or "The harvest did not start.")
        return outcome.run_id

    async def stop_harvest(self, run_id: int) -> None:
        await _cancel([t for t, each in self.harvests.items() if each.outcome.run_id == run_id])

    def preview_list(self, connection: str) -> ListScrape:
        from marshal_crawl.themes.scrape_plan import ScrapeRequest, read_start

        url, options = read_start(connection, remote=True)
        advice = "Give the address of a page that lists several, such as products or posts."
        request = ScrapeRequest(url, options, remote_reach=self._reach, advice_without_list=advice)
        return self._begin(ListScrape(request))

    def choose(self, seen: ListScrape, *, is_preview: bool, **choices: Any) -> ListScrape:
        """Preview or run a list with these fields of its request. A run follows the plan seen."""
        if seen.is_busy:
            return seen
        request = replace(seen.request, **choices)
        # A plan for one page has not looked for a way on.
        is_same = replace(request, pages=seen.request.pages) == seen.request
        plan = seen.plan if is_same and seen.request.pages != 1 else None
        return self._begin(
            ListScrape(request, offered=seen.offered, plan=plan, is_preview=is_preview)
        )

    def list_named(self, list_id: str) -> ListScrape:
        if list_id not in self.lists:
            raise NotStored(
                f"This list is no longer here. The server keeps its last {_LISTS_KEPT} lists, "
                "until it stops. Start it again."
            )
        return self.lists[list_id]

    async def stop_list(self, scrape: ListScrape) -> None:
        await _cancel([scrape.task] if scrape.task else [])

    async def close(self) -> None:
        """Interrupt all work, so that starting the same again carries on."""
        await _cancel(list(self._tasks))
        for list_id in list(self.lists):
            self._forget(list_id)

    def _start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        if len(self._tasks) >= limits().router_queries:
            work.close()
            raise RunFailed(limit_exceeded("router_queries", "Too much is running already") + ".")
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _begin(self, scrape: ListScrape) -> ListScrape:
        scrape.task = self._start(self._scrape(scrape))
        self.lists[scrape.id] = scrape
        # Previews make room before results do.
        idle = sorted((e for e in self.lists.values() if not e.is_busy), key=lambda e: bool(e.rows))
        for each in idle[: max(len(self.lists) - _LISTS_KEPT, 0)]:
            self._forget(each.id)
        return scrape

    def _forget(self, list_id: str) -> None:
        if rows := self.lists.pop(list_id).rows:
            rows.remove()

    async def _scrape(self, scrape: ListScrape) -> None:
        from marshal_crawl.themes.scrape import Scrape
        from marshal_crawl.themes.scrape_plan import plan_scrape

        runner, request = self._runner, scrape.request

        async def crawl(theme: "ThemeCrawl") -> "ThemeOutcome":
            scrape.outcomes.append(theme.outcome)
            return await runner.theme(theme)

        try:
            scrape.plan = plan = scrape.plan or await runner.with_middlewares(
                lambda: plan_scrape(request, runner.network)
            )
            scrape.offered = plan.lists
            if not scrape.is_preview:
                async with Scrape(request, plan, runner.network, crawl).result() as scraped:
                    scrape.rows = await _kept(scraped)
        except MarshalError as error:
            scrape.error = str(error)
        except Exception as error:
            logger.exception("Scraping %s failed.", request.url)
            scrape.error = str(unexpected(error))


async def _kept(scraped: "Scraped") -> ScrapedRows:
    rows = ScrapedRows(scraped.columns, scraped.shortfall)
    await rows.keep(scraped.rows())
    return rows


async def _cancel(tasks: Sequence[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
