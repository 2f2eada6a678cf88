"""Declare the command `harvest`."""

from typing import Annotated

import typer

from marshal_crawl.cli.parameters import Columns, Connection, ConnectionCommand, OutputFile, Store


def harvest(
    connection: Connection,
    tables: Annotated[
        str | None, typer.Option(metavar="A,B", help="More tables to store, or all.")
    ] = None,
    columns: Columns = None,
    output: OutputFile = None,
    store: Store = None,
) -> None:
    """Harvest a site into the store. -o also writes its Page table."""
    from marshal_crawl.cli.progress import harvest_with_progress
    from marshal_crawl.model.job import read_job
    from marshal_crawl.model.tables import PAGE

    given = {"connection": connection, "tables": tables, "columns": columns}
    job = read_job(PAGE, [(name, value) for name, value in given.items() if value is not None])
    raise typer.Exit(harvest_with_progress(job, store, output).exit_status)


def register(app: typer.Typer) -> None:
    app.command(cls=ConnectionCommand)(harvest)
