"""Declare the command `query`."""

import sys
from typing import Annotated

import typer

from marshal_crawl.cli.parameters import Columns, Connection, ConnectionCommand
from marshal_crawl.router.protocol import DEFAULT_HOST, DEFAULT_PORT


def query(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="One of the seven tables.")],
    connection: Connection,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Only this page of the site.")
    ] = None,
    columns: Columns = None,
    source: Annotated[
        str | None, typer.Option(metavar="live|store", help="store fetches nothing.")
    ] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="At most so many rows.")] = None,
    host: Annotated[str, typer.Option(metavar="H", help="The router's host.")] = DEFAULT_HOST,
    port: Annotated[
        int, typer.Option(metavar="P", min=1, max=65535, help="The router's port.")
    ] = DEFAULT_PORT,
) -> None:
    """Ask a router, and print its rows as JSON Lines."""
    from marshal_crawl.api.client import Client, shortfall_of
    from marshal_crawl.export.outputs import open_output

    where = None if url is None else {"Url": url}
    keys = {"columns": columns, "where": where, "source": source, "limit": limit}
    with Client(host, port) as client, open_output("-", ()) as output:
        for reply in client.ask(table=table, connection=connection, **keys):
            if "row" in reply:
                output.write([reply["row"]])
        output.commit()
    if shortfall := shortfall_of(reply):
        print(shortfall, file=sys.stderr)
        raise typer.Exit(3)


def register(app: typer.Typer) -> None:
    app.command(cls=ConnectionCommand)(query)
