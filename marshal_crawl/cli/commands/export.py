import sys
from typing import Annotated

import typer

from marshal_crawl.cli.parameters import Columns, Site, Store


def export(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="One of the seven, or skipped.")],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .jsonl, .json, .csv, .xml or .parquet file; - for JSON Lines on standard "
            "output; FOLDER/ for Content or a binary column as files.",
        ),
    ],
    site: Site = None,
    run: Annotated[
        int | None, typer.Option(metavar="ID", help="As this run saw it. Default: the latest.")
    ] = None,
    columns: Columns = None,
    store: Store = None,
) -> None:
    """Write stored rows to a file."""
    from marshal_crawl.export.stored import export_table, select
    from marshal_crawl.store.opening import open_store

    selection = select(table, site, run, columns)
    with open_store(store, create=False) as db:
        count = export_table(db, selection, output)
    if output != "-":
        print(f"Wrote {count:,} to {output}.", file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.command()(export)
