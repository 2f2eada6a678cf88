"""Declare the command `scrape`."""

from pathlib import Path
from typing import Annotated

import typer

from marshal_crawl.cli.commands.theme import Examples
from marshal_crawl.cli.parameters import Connection, ConnectionCommand, OutputFile


def scrape(
    connection: Connection,
    output: OutputFile = None,
    details: Annotated[
        bool, typer.Option("--details", help="Also read each record's own page.")
    ] = False,
    pages: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="At most so many pages of the list.")
    ] = None,
    examples: Examples = None,
    list_number: Annotated[
        int | None, typer.Option("--list", metavar="N", min=1, help="Another of the page's lists.")
    ] = None,
    save: Annotated[
        str | None, typer.Option(metavar="NAME", help="Keep the theme as themes/NAME.toml.")
    ] = None,
    themes: Annotated[
        Path, typer.Option(metavar="FOLDER", help="With --save, the folder of the theme files.")
    ] = Path("themes"),
    store: Annotated[
        str | None, typer.Option(metavar="PATH", help="With --save, the store for the records.")
    ] = None,
) -> None:
    """Find the list on a page, and give the records of all its pages."""
    from marshal_crawl.cli.scrape_report import scrape_in_terminal
    from marshal_crawl.store.db.connect import locate_store
    from marshal_crawl.themes.infer.examples import read_examples
    from marshal_crawl.themes.scrape import Saving
    from marshal_crawl.themes.scrape_plan import ScrapeRequest, read_start

    url, options = read_start(connection)
    request = ScrapeRequest(
        url, options, details, pages, read_examples(examples or []), list_number
    )
    saving = None if save is None else Saving(save, themes, locate_store(store, themes.parent))
    raise typer.Exit(scrape_in_terminal(request, saving, output))


def register(app: typer.Typer) -> None:
    app.command(cls=ConnectionCommand)(scrape)
