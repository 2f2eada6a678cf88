"""Reading the URLs that a run left out."""

from collections.abc import Iterator

from marshal_crawl.model.tables import SKIPPED, Column, Row
from marshal_crawl.store.database import Database

_SELECT = """
    SELECT v.url, v.skip, t.parent_url, v.rank FROM visit v LEFT JOIN trail t ON t.key = v.trail_key
    WHERE v.run_id = ? AND v.rank > ? AND v.skip IS NOT NULL ORDER BY v.rank LIMIT 1000"""


def read_skipped(db: Database, run_id: int, columns: tuple[Column, ...]) -> Iterator[Row]:
    return (row for _, row in skipped_after(db, run_id, columns, -1))


def skipped_after(
    db: Database, run_id: int, columns: tuple[Column, ...], after: int
) -> Iterator[tuple[int, Row]]:
    """Each with its cursor."""
    places = [(column.name, SKIPPED.columns.index(column)) for column in columns]
    while records := db.query(_SELECT, (run_id, after)):
        for record in records:
            yield record[-1], {name: record[place] for name, place in places}
        after = records[-1][-1]
