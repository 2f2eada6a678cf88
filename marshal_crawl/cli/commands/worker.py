"""Declare the command `worker`."""

from typing import Annotated

import typer

from marshal_crawl.cli.parameters import Store
from marshal_crawl.logs import show_messages


def worker(
    jobs: Annotated[
        int, typer.Option(metavar="N", min=1, max=64, help="How many jobs to do at once.")
    ] = 1,
    store: Store = None,
) -> None:
    """Work for the harvests and schedulers on a PostgreSQL store, until Ctrl-C."""
    from marshal_crawl.cli.services import run_services
    from marshal_crawl.errors import BadInput, needing_extra
    from marshal_crawl.store.db.connect import is_postgres, locate_store

    if not is_postgres(location := locate_store(store)):
        raise BadInput(
            "A worker needs a postgresql:// URL in --store or MARSHAL_STORE. "
            "On one machine, the option workers=N is enough."
        )
    with needing_extra("postgresql"):
        from marshal_crawl.workers.cluster import ClusterWorker

    show_messages(with_time=True)
    run_services([lambda runner, db: ClusterWorker(runner, db, jobs).run()], location)


def register(app: typer.Typer) -> None:
    app.command()(worker)
