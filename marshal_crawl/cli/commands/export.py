"""Declare the command `export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from marshal_crawl.cli.commands.theme import Details, Themes
from marshal_crawl.cli.parameters import Columns, Site, Store


def export(
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .jsonl, .json, .csv, .xlsx, .xml or .parquet file; a .warc.gz archive of "
            "Page; - for JSON Lines on standard "
            "output; FOLDER/ for Content or a binary column as files, or for a theme's "
            "result files.",
        ),
    ],
    table: Annotated[
        str | None,
        typer.Argument(
            metavar="[TABLE]", help="One of the seven, skipped, errors or broken-links."
        ),
    ] = None,
    theme: Annotated[
        str | None, typer.Option(metavar="NAME", help="A theme's records, in place of a table.")
    ] = None,
    site: Site = None,
    run: Annotated[
        int | None, typer.Option(metavar="ID", help="As this run saw it. Default: the latest.")
    ] = None,
    columns: Columns = None,
    details: Details = False,
    themes: Themes = Path("themes"),
    store: Store = None,
) -> None:
    """Write stored rows to a file."""
    from marshal_crawl.errors import BadInput
    from marshal_crawl.export.records import export_theme, write_records
    from marshal_crawl.export.tables import export_table, select, written
    from marshal_crawl.store.db.connect import locate_store, open_store

    if theme is not None:
        if table or site or run is not None:
            raise BadInput("--theme takes no table, --site or --run.")
        with open_store(locate_store(store, themes.parent), create=False) as db:
            if details:
                from marshal_crawl.themes.rows import stored_rows

                count = write_records(*stored_rows(db, themes, theme, details), output, columns)
            else:
                count = export_theme(db, theme, output, columns)
    elif details:
        raise BadInput("--details goes with --theme.")
    elif table is None:
        raise BadInput("Name a table, such as Page, or a theme with --theme.")
    else:
        selection = select(table, site, run, columns)
        with open_store(store, create=False) as db:
            count = export_table(db, selection, output)
    if output != "-":
        print(written(count, output), file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.command()(export)
