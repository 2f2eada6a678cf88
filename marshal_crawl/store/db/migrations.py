"""Create a store, or bring an older one to this release's format."""

from marshal_crawl.errors import BadInput
from marshal_crawl.store.db.counters import new_cursor_base
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.db.schema import CURRENT_FORMAT, create_tables
from marshal_crawl.store.db.views import Dialect, views


def refuse_newer(db: Database, version: int) -> None:
    if version > CURRENT_FORMAT:
        raise BadInput(
            f"{db.name} was written by a newer marshal_crawl (format {version}; this one reads up "
            f"to {CURRENT_FORMAT}), and was left as it is. Upgrade marshal_crawl to open it."
        )


def migrate(db: Database, version: int, dialect: Dialect) -> None:
    """Create or migrate the tables and views. The caller's transaction makes it all or nothing."""
    if version == CURRENT_FORMAT:
        return
    if version:
        from marshal_crawl.store.db.from_format_1 import Migration

        Migration(db).run(views(dialect))
    else:
        create_tables(db)
        for name, select in views(dialect).items():
            db.execute(f"CREATE VIEW {name} AS {select}")
    # The cursors that a store has given out stay as they are.
    db.execute("INSERT INTO store VALUES (?)", (0 if version else new_cursor_base(),))
