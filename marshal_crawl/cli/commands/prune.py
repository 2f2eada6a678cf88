"""Declare the command `prune`."""

import sys
from typing import Annotated

import typer

from marshal_crawl.cli.parameters import Site, Store


def prune(
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Drop runs older than this, such as 30d.")
    ] = None,
    keep: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Keep the last N runs of each harvest.")
    ] = None,
    site: Site = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the runs.")] = False,
    store: Store = None,
) -> None:
    """Drop old versions, and give the space back. The latest state always stays."""
    from marshal_crawl.model import times
    from marshal_crawl.model.site import typed_site
    from marshal_crawl.store import prune as pruner
    from marshal_crawl.store.db.connect import open_store
    from marshal_crawl.store.prune import Retention

    age = None if older_than is None else times.read_as("--older-than", times.age, older_than)
    retention = Retention(age, keep, typed_site(site) if site else None)
    with open_store(store, create=False) as db:
        if dry_run:
            runs = ", ".join(map(str, sorted(pruner.doomed_runs(db, retention))))
            print(f"Would prune these runs: {runs or 'none'}.", file=sys.stderr)
            crawls = len(pruner.doomed_crawls(db, retention))
            rounds = len(pruner.doomed_rounds(db, retention))
            if crawls or rounds:
                print(f"Also crawls of themes: {crawls:,}; rounds: {rounds:,}.", file=sys.stderr)
        else:
            print(pruner.prune(db, retention).summary(), file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.command()(prune)
