"""Declare the command `documents`."""

from typing import Annotated

import typer

from marshal_crawl.cli.parameters import Columns, Connection, ConnectionCommand, OutputFile, Store


def documents(
    connection: Connection,
    extract: Annotated[
        str | None, typer.Option(metavar="FILE", help="A TOML file with each and [fields].")
    ] = None,
    process: Annotated[
        str | None,
        typer.Option(metavar="MODULE:FUNCTION", help="Changes, splits or drops each document."),
    ] = None,
    columns: Columns = None,
    output: OutputFile = "-",
    store: Store = None,
) -> None:
    """Crawl by rules, and keep only the text and fields that are wanted."""
    from marshal_crawl.cli.progress import harvest_with_progress
    from marshal_crawl.model.job import read_job
    from marshal_crawl.model.tables import DOCUMENTS

    given = {"connection": connection, "extract": extract, "process": process, "columns": columns}
    job = read_job(DOCUMENTS, [(name, value) for name, value in given.items() if value is not None])
    raise typer.Exit(harvest_with_progress(job, store, output).exit_status)


def register(app: typer.Typer) -> None:
    app.command(cls=ConnectionCommand)(documents)
