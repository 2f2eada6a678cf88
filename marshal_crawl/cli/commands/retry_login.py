"""Declare the command `retry-login`."""

import sys

import typer

from marshal_crawl.cli.parameters import Site, Store


def retry_login(site: Site = None, store: Store = None) -> None:
    """Let the next run try a password that a site has refused."""
    from marshal_crawl.model.site import site_name
    from marshal_crawl.model.urls import parse_typed
    from marshal_crawl.store.db.connect import open_store
    from marshal_crawl.store.refusals import forget_refusals

    with open_store(store, create=False) as db:
        count = forget_refusals(db, site_name(parse_typed(site).url) if site else None)
    print(f"Refused passwords that may be tried again: {count}.", file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.command()(retry_login)
