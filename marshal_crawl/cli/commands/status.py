"""Declare the command `status`."""

from typing import Annotated

import typer

from marshal_crawl.cli.parameters import Store


def status(
    runs: Annotated[int, typer.Option(metavar="N", min=1, help="How many runs to show.")] = 20,
    store: Store = None,
) -> None:
    """Show the latest runs, the crontab's threads, each theme's clues and the workers."""
    from marshal_crawl.cli.status_report import (
        print_clues,
        print_runs,
        print_threads,
        print_workers,
    )
    from marshal_crawl.store.db.connect import open_store

    with open_store(store, create=False) as db:
        print_runs(db, runs)
        print_threads(db)
        print_clues(db)
        print_workers(db)


def register(app: typer.Typer) -> None:
    app.command()(status)
