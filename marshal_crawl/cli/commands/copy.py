"""Declare the command `copy`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from marshal_crawl.store.db.sqlite import Sqlite


def copy(
    source: Annotated[str, typer.Argument(metavar="FILE", help="The SQLite store.")],
    target: Annotated[
        str,
        typer.Argument(
            metavar="[TO]",
            envvar="MARSHAL_STORE",
            help="A new file, or the URL of an empty PostgreSQL database.",
        ),
    ] = "",
) -> None:
    """Copy a SQLite store, whole: into a file as a backup, or into PostgreSQL."""
    from marshal_crawl.errors import BadInput
    from marshal_crawl.store.db.connect import file_of, is_postgres, open_store
    from marshal_crawl.store.db.sqlite import Sqlite

    if is_postgres(source) or not target:
        raise BadInput("Name the SQLite file first, and then a new file or a postgresql:// URL.")
    with open_store(source, create=False) as file:
        assert isinstance(file, Sqlite)
        if is_postgres(target):
            name = _copy_to_server(file, target)
        else:
            file.back_up(file_of(name := target))
    print(f"Copied {file.name} into {name}. The file is as it was.", file=sys.stderr)


def _copy_to_server(file: "Sqlite", url: str) -> str:
    from marshal_crawl.store.db.connect import open_store

    with open_store(url) as server:
        from marshal_crawl.store.db.postgres.copy import copy_store
        from marshal_crawl.store.db.postgres.database import Postgres

        assert isinstance(server, Postgres)
        copy_store(file, server, _report)
        return server.name


def _report(table: str, rows: int) -> None:
    if rows:
        print(f"{table}: {rows:,}", file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.command()(copy)
