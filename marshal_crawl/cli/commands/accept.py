"""Declare the command `accept`."""

import sys
from typing import Annotated

import typer

from marshal_crawl.cli.parameters import Store


def accept(
    site: Annotated[str, typer.Option(metavar="URL", help="The site whose harvest is held.")],
    store: Store = None,
) -> None:
    """Release a held harvest: its pages come into force as they are."""
    from marshal_crawl.harvest.publish import accept_run
    from marshal_crawl.model.outcome import counted
    from marshal_crawl.model.site import typed_site
    from marshal_crawl.store.db.connect import open_store
    from marshal_crawl.store.pages.holds import held_runs

    name = typed_site(site)
    with open_store(store, create=False) as db:
        held = held_runs(db, name)
        for run in held:
            counts = counted(accept_run(db, run.id))
            print(f"Accepted run {run.id}. Pages of {name}: {counts}.", file=sys.stderr)
    if not held:
        print(f"No harvest of {name} is held.", file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.command()(accept)
