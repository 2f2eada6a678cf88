"""Read the stored pages for a replay, and write what it changes besides records."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import orjson

from marshal_crawl.model.tables import Row
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.clues import UNLISTED
from marshal_crawl.store.themes.versions import PAGE_COLUMNS, PageRow, record_ids

_COLUMNS = ", ".join(f"p.{name}" for name in PAGE_COLUMNS.split(", "))
_RECORDS_OF_PAGE = "SELECT 1 FROM current_record r WHERE r.page_id = p.id"


class StoredPage(NamedTuple):
    # With the records that it gave, and no clues.
    row: PageRow
    home: str


def staged_pages(db: Database, theme: str) -> Iterator[StoredPage]:
    sql = f"""SELECT {_COLUMNS}, k.home FROM staged_page p JOIN clue k ON k.id = p.clue_id
        WHERE k.theme = ? ORDER BY p.crawl_id, p.clue_id, p.number"""
    records = "SELECT records FROM staged_page WHERE clue_id = ? AND number = ?"
    for *row, home in db.query(sql, (theme,)):
        row += [(), orjson.loads(db.scalar(records, row[1:3]))]
        yield StoredPage(PageRow(*row), home)


def pages_in_force(db: Database, theme: str) -> Iterator[StoredPage]:
    """Yield where each record was last seen, and each clue's last walk unless that is gone."""
    sql = f"""SELECT {_COLUMNS}, k.home, p.id FROM theme_page p JOIN clue k ON k.id = p.clue_id
        WHERE k.theme = ? AND (
            EXISTS ({_RECORDS_OF_PAGE} AND r.gone = 0) OR NOT EXISTS ({_RECORDS_OF_PAGE})
            AND k.listing < {UNLISTED}
            AND p.crawl_id = (SELECT max(crawl_id) FROM theme_page WHERE clue_id = k.id)
        ) ORDER BY p.crawl_id, p.clue_id, p.number"""
    for *row, home, page_id in db.query(sql, (theme,)):
        row += [(), _records_on(db, page_id)]
        yield StoredPage(PageRow(*row), home)


def _records_on(db: Database, page_id: int) -> dict[str, Row]:
    sql = "SELECT key, fields FROM current_record WHERE page_id = ? AND gone = 0 ORDER BY place"
    return {key: orjson.loads(fields) for key, fields in db.query(sql, (page_id,))}


def gone_keys(db: Database, theme: str) -> set[str]:
    sql = "SELECT key FROM current_record WHERE theme = ? AND gone = 1"
    return {key for (key,) in db.query(sql, (theme,))}


def forget_showings(db: Database, theme: str, keys: Sequence[str]) -> None:
    ids = record_ids(db, theme, keys).values()
    db.execute_many("DELETE FROM showing WHERE record_id = ?", [(n,) for n in ids])


def mark_fitting(db: Database, theme: str, clue_ids: Sequence[int]) -> None:
    db.execute_many(
        """INSERT INTO fitting_clue (theme, clue_id, left_out) VALUES (?, ?, 0)
        ON CONFLICT DO NOTHING""",
        [(theme, clue_id) for clue_id in clue_ids],
    )


def mark_extracted(db: Database, clue_ids: Sequence[int], *, were_held: bool) -> None:
    """End these clues, but for those that failed or wait for another reason than a hold."""
    state = "" if were_held else "AND state = 'unknownschema'"
    db.execute_many(
        f"""UPDATE clue SET state = 'extracted', waiting_since = NULL, retry_at = NULL,
            failures = 0, error = NULL WHERE id = ? {state}""",
        [(clue_id,) for clue_id in clue_ids],
    )


def mark_due(db: Database, clue_ids: Sequence[int]) -> None:
    db.execute_many(
        f"""UPDATE clue SET state = 'start', waiting_since = coalesce(waiting_since, ?)
        WHERE id = ? AND listing < {UNLISTED}""",
        [(now_ms(), clue_id) for clue_id in clue_ids],
    )
