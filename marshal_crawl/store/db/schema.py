"""Read the schema of a store format. `formats/N/*.sql` is all of format N, in SQLite's words."""

import re
from functools import cache
from pathlib import Path

from marshal_crawl.store.db.database import Database

CURRENT_FORMAT = 2
_FORMATS = Path(__file__).parents[1] / "formats"
_FOR_POSTGRES = (
    # Enforcing these would cost a trigger for each row, and an index for each column.
    (r" REFERENCES \w+", ""),
    (" WITHOUT ROWID", ""),
    # A B-tree there takes no entry of more than 2,700 bytes.
    (r"UNIQUE \(url\)", "EXCLUDE USING hash (url WITH =)"),
)
_HAS_LZ4 = "SELECT 'lz4' = ANY(enumvals) FROM pg_settings WHERE name = 'default_toast_compression'"


@cache
def statements(version: int = CURRENT_FORMAT) -> list[str]:
    scripts = sorted((_FORMATS / str(version)).glob("*.sql"))
    text = "".join(script.read_text(encoding="utf-8") for script in scripts)
    return [each.strip() for each in re.sub(r"--.*", "", text).split(";") if each.strip()]


def create_tables(db: Database) -> None:
    for statement in statements():
        for ours, theirs in _FOR_POSTGRES if db.is_networked else ():
            statement = re.sub(ours, theirs, statement)
        db.execute(statement)
    if db.is_networked:
        # The server's default compression is slower than the rest of a harvest together.
        way = "COMPRESSION lz4" if db.scalar(_HAS_LZ4) else "STORAGE EXTERNAL"
        for table in ("body", "body_part"):
            db.execute(f"ALTER TABLE {table} ALTER data SET {way}")


def referring_columns(target: str) -> list[tuple[str, str]]:
    """Return the table and the name of each column that REFERENCES this table."""
    return [
        (statement.split()[2], column)
        for statement in statements()
        for column in re.findall(rf"^\s*(\w+) .*REFERENCES {target}\b", statement, re.MULTILINE)
    ]
