"""Format versions. `formats/N/*.sql` takes a store from version N-1 to N."""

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
    """The caller's transaction makes it all or nothing. Views hold no data, so are made anew."""
    for name in views(dialect):
        db.execute(f"DROP VIEW IF EXISTS {name}")
    for step in range(version + 1, current_version() + 1):
        for script in sorted((FORMATS / str(step)).glob("*.sql")):
            for statement in _statements(script.read_text(encoding="utf-8")):
                db.execute(statement)
    for name, select in views(dialect).items():
        db.execute(f"CREATE VIEW {name} AS {select}")


def _statements(script: str) -> list[str]:
    return [each for each in re.sub(r"--.*", "", script).split(";") if each.strip()]
