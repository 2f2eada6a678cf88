"""Declare the command `schedule`."""

from typing import Annotated

import typer

from marshal_crawl.cli.commands.check import Crontab
from marshal_crawl.cli.parameters import Store
from marshal_crawl.logs import show_messages


def schedule(
    file: Crontab = None,
    thread: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this thread, now, auto or not.")
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", help="One round with no start delay, then exit.")
    ] = False,
    store: Store = None,
) -> None:
    """Run a crontab, until Ctrl-C."""
    from marshal_crawl.cli.services import run_services
    from marshal_crawl.runner import run
    from marshal_crawl.schedule.service import Schedule
    from marshal_crawl.store.db.connect import open_store

    show_messages(with_time=True)
    service = Schedule(file, store, thread)
    if not once:
        run_services([service.run], service.store)
        return
    service.require_a_started_thread()
    with open_store(service.store) as db:
        raise typer.Exit(run(lambda runner: service.run_once(runner, db)))


def register(app: typer.Typer) -> None:
    app.command()(schedule)
