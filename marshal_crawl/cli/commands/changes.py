"""Declare the command `changes`."""

from typing import Annotated

import typer

from marshal_crawl.cli.parameters import Store


def changes(
    site: Annotated[
        str | None, typer.Option(metavar="URL", help="The site whose pages to report.")
    ] = None,
    theme: Annotated[
        str | None, typer.Option(metavar="NAME", help="The theme whose records to report.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="All since this ISO 8601 time, or an age such as 2d."),
    ] = None,
    after: Annotated[
        int | None,
        typer.Option(metavar="CURSOR", min=0, max=2**53, help="All behind this line's cursor."),
    ] = None,
    run: Annotated[int | None, typer.Option(metavar="ID", help="Those of this run.")] = None,
    store: Store = None,
) -> None:
    """Print what is new, changed or gone, as JSON Lines. Default: in the latest run."""
    from marshal_crawl.changes.pages import changes_of_site, describe
    from marshal_crawl.changes.records import changes_of_theme
    from marshal_crawl.errors import BadInput
    from marshal_crawl.export.outputs import StandardOutput
    from marshal_crawl.model import times
    from marshal_crawl.model.site import typed_site
    from marshal_crawl.store.db.connect import open_store
    from marshal_crawl.store.pages.changes import ChangeFilter

    if bool(site) == bool(theme):
        raise BadInput("Give either --site URL or --theme NAME.")
    start = None if since is None else times.read_as("--since", times.moment, since)
    wanted = ChangeFilter(site and typed_site(site), run, start)
    with open_store(store, create=False) as db:
        if theme:
            rows = changes_of_theme(db, theme, after, start, run)
        else:
            rows = (describe(db, each) for each in changes_of_site(db, wanted, after))
        StandardOutput().write(rows)


def register(app: typer.Typer) -> None:
    app.command()(changes)
