"""Looking into either kind of store as an SQL client does."""

import re
import sqlite3
from contextlib import closing

import psycopg
from psycopg.rows import dict_row

from marshal_crawl.model.tables import TABLES

_VIEW_COLUMNS = {column.name for table in TABLES for column in table.columns}
_VIEW_COLUMNS |= {"Theme", "Key", "Fields", "Version", "FirstSeenAt", "ChangedAt"}
_INSTR = re.compile(r"instr\((\w+), CAST\((.*?) AS BLOB\)\)")
_WORD = re.compile(r"""'[^']*'|"[^"]*"|\w+|[?%]""")


def sqlite_rows(path, query, parameters=()):
    with closing(sqlite3.connect(path, timeout=30)) as db, db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(query, parameters)]


class PostgresStore(str):
    """A URL that answers what tests ask of a store's path."""

    def rows(self, query, parameters=()):
        query = _INSTR.sub(r"position(CAST(\2 AS BYTEA) IN \1) > 0", query)
        with psycopg.connect(self, row_factory=dict_row) as connection:
            cursor = connection.execute(_WORD.sub(_in_postgres, query), parameters)
            return cursor.fetchall() if cursor.description else []

    def tables(self):
        found = self.rows("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        return [row["tablename"] for row in found]

    def exists(self):
        return bool(self.tables())

    def read_bytes(self):
        rows = [row for table in self.tables() for row in self.rows(f"SELECT * FROM {table}")]
        values = [value for row in rows for value in row.values()]
        return b"\n".join(v if isinstance(v, bytes) else str(v).encode() for v in values)


def _in_postgres(word):
    return (
        f'"{word[0]}"'
        if word[0] in _VIEW_COLUMNS
        else word[0].replace("%", "%%").replace("?", "%s")
    )
