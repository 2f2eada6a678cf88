"""Keeping the planner informed while tables grow.

Autovacuum looks once a minute. By then a harvest has stored a hundred thousand rows by plans that
were made for empty tables, and that take longer with each row.
"""

from time import monotonic

from marshal_crawl.store.database import Database

_SECONDS_BETWEEN = 0.2
_OUTGROWN = """SELECT CAST(CAST(oid AS regclass) AS text) FROM pg_class
    WHERE relkind = 'r'
        AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
        AND pg_relation_size(oid) / 8192 > 6 * relpages + 1"""


class Statistics:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._not_before = 0.0

    def before_commit(self) -> None:
        if monotonic() > self._not_before:
            if tables := [name for (name,) in self._db.query(_OUTGROWN)]:
                self._db.execute("SET LOCAL default_statistics_target = 3")
                self._db.execute(f"ANALYZE (SKIP_LOCKED) {', '.join(tables)}")
            self._not_before = monotonic() + _SECONDS_BETWEEN
