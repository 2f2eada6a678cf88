"""Show a harvest in a terminal: a progress bar, then a summary."""

import asyncio
import sys
from contextlib import ExitStack

from marshal_crawl.export.documents import open_for_job
from marshal_crawl.harvest.harvest import Harvest
from marshal_crawl.model.job import Job
from marshal_crawl.model.outcome import Outcome
from marshal_crawl.runner import Runner, run
from marshal_crawl.store.db.connect import open_store

_REFRESH_SECONDS = 0.2


def harvest_with_progress(job: Job, store: str | None, target: str | None) -> Outcome:
    """Raises if the run failed."""
    with ExitStack() as stack:
        output = stack.enter_context(open_for_job(target, job, job.columns)) if target else None
        db = stack.enter_context(open_store(store))

        async def main(runner: Runner) -> Outcome:
            harvest = Harvest(job, db, runner.network)
            rows_on_screen = target == "-" and sys.stdout.isatty()
            wants_bar = sys.stderr.isatty() and not rows_on_screen
            bar = asyncio.create_task(_show_progress(harvest)) if wants_bar else None
            try:
                return await runner.harvest_into(harvest, output)
            finally:
                if bar:
                    bar.cancel()
                    await asyncio.wait([bar])

        outcome = run(main)
    outcome.raise_if_failed()
    print(outcome.summary(), file=sys.stderr)
    return outcome


async def _show_progress(harvest: Harvest) -> None:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("pages"),
        progress.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with progress.Progress(
        *columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False
    ) as bar:
        task = bar.add_task(harvest.job.site.name)
        while True:
            done, known = harvest.progress
            bar.update(task, completed=done, total=known, refresh=True)
            await asyncio.sleep(_REFRESH_SECONDS)
