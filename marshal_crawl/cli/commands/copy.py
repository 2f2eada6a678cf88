import sys
from typing import Annotated

import typer


def copy(
    source: Annotated[str, typer.Argument(metavar="FILE", help="The SQLite store.")],
    target: Annotated[
        str,
        typer.Argument(
            metavar="[URL]", envvar="MARSHAL_STORE", help="An empty PostgreSQL database."
        ),
    ] = "",
) -> None:
    """Copy a SQLite store, whole, into PostgreSQL."""
    from marshal_crawl.errors import BadInput
    from marshal_crawl.store.db.connect import is_postgres, open_store
    from marshal_crawl.store.db.sqlite import Sqlite

    if is_postgres(source) or not is_postgres(target):
        raise BadInput(
            "Name the SQLite file first, and then a postgresql:// URL, or set MARSHAL_STORE."
        )
    with open_store(source, create=False) as file, open_store(target) as server:
        from marshal_crawl.store.db.postgres.copy import copy_store
        from marshal_crawl.store.db.postgres.database import Postgres

        assert isinstance(file, Sqlite) and isinstance(server, Postgres)
        copy_store(file, server, _report)
        print(f"Copied {file.name} into {server.name}. The file is as it was.", file=sys.stderr)


def _report(table: str, rows: int) -> None:
    if rows:
        print(f"{table}: {rows:,}", file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.command()(copy)
