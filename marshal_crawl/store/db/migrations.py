"""Create a store, or bring it to this release's format. `formats/N/*.sql` is all of format N."""

import re
from functools import cache
from pathlib import Path

from marshal_crawl.errors import BadInput
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.db.views import Dialect, views

FORMATS = Path(__file__).parents[1] / "formats"


@cache
def current_version() -> int:
    return max(int(folder.name) for folder in FORMATS.iterdir() if folder.name.isdecimal())


def refuse_newer(db: Database, version: int) -> None:
    if version > current_version():
        raise BadInput(
            f"{db.name} was written by a newer marshal_crawl (format {version}; this one reads up "
            f"to {current_version()}), and was left as it is. Upgrade marshal_crawl to open it."
        )


def migrate(db: Database, version: int, dialect: Dialect) -> None:
    """Create or migrate the tables and views. The caller's transaction makes it all or nothing."""
    if version == current_version():
        return
    old = _names(version, "TABLE") if version else []
    if old:
        for name in views(dialect):
            db.execute(f"DROP VIEW IF EXISTS {name}")
        for name in _names(version, "INDEX"):
            db.execute(f"DROP INDEX {name}")
        for name in old:
            db.execute(f"ALTER TABLE {name} RENAME TO old_{name}")
    for statement in _statements(current_version()):
        db.execute(statement)
    for name in old:
        columns = ", ".join(shared := _columns(db, f"old_{name}"))
        db.execute(f"INSERT INTO {name} ({columns}) SELECT {columns} FROM old_{name}")
        db.execute(f"DROP TABLE old_{name}")
        if db.is_networked and "id" in shared:
            sequence = f"pg_get_serial_sequence('{name}', 'id')"
            db.query(f"SELECT setval({sequence}, coalesce(max(id), 0) + 1, false) FROM {name}")
    for name, select in views(dialect).items():
        db.execute(f"CREATE VIEW {name} AS {select}")


def _columns(db: Database, table: str) -> list[str]:
    sql = "SELECT name FROM pragma_table_info(?)"
    if db.is_networked:
        sql = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?) AND attnum > 0"
    return [name for (name,) in db.query(sql, (table,))]


def _names(version: int, kind: str) -> list[str]:
    return re.findall(rf"CREATE (?:UNIQUE )?{kind} (\w+)", " ".join(_statements(version)))


def _statements(version: int) -> list[str]:
    scripts = sorted((FORMATS / str(version)).glob("*.sql"))
    text = "".join(script.read_text(encoding="utf-8") for script in scripts)
    return [each for each in re.sub(r"--.*", "", text).split(";") if each.strip()]
