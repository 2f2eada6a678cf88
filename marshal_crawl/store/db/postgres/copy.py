"""Copy a SQLite store whole into PostgreSQL. The tables are found from the schema."""

from collections.abc import Callable

from marshal_crawl.errors import BadInput, StoreError
from marshal_crawl.store.db.database import WHOLE_STORE, writing_to
from marshal_crawl.store.db.postgres.database import Postgres
from marshal_crawl.store.db.sqlite import Sqlite

_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
_COLUMNS = """SELECT attname, atttypid, attidentity <> '' FROM pg_attribute
    WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""


def copy_store(source: Sqlite, target: Postgres, report: Callable[[str, int], None]) -> None:
    """Copy all of it as it is at one moment, or nothing. `report` gets each table and its rows."""
    with source.snapshot(), writing_to(WHOLE_STORE), target.transaction():
        tables = [name for (name,) in source.query(_TABLES)]
        if foreign := [name for name in tables if not target.query(_COLUMNS, (name,))]:
            raise BadInput(
                f"{source.name} has tables that are no part of a store: {', '.join(foreign)}. "
                "Move them to another file first."
            )
        # The copy is the same store, so the cursors of its readers hold.
        target.execute("DELETE FROM store")
        if any(target.scalar(f"SELECT 1 FROM {table} LIMIT 1") for table in tables):
            raise BadInput(
                f"{target.name} is in use already, and was left as it is. Name an empty database."
            )
        for table in tables:
            report(table, _copy_table(source, target, table))


def _copy_table(source: Sqlite, target: Postgres, table: str) -> int:
    columns = target.query(_COLUMNS, (table,))
    names = ", ".join(name for name, _, _ in columns)
    rows = source.stream(f"SELECT {names} FROM {table}")
    copied = target.load(f"{table} ({names})", [kind for _, kind, _ in columns], rows)
    if copied != source.scalar(f"SELECT count(*) FROM {table}"):
        raise StoreError(f"Not all rows of {table} arrived, so nothing was copied.")
    for name in (name for name, _, is_identity in columns if is_identity):
        sequence = f"pg_get_serial_sequence('{table}', '{name}')"
        target.query(f"SELECT setval({sequence}, greatest(max({name}), 0) + 1, false) FROM {table}")
    return copied
