"""Keep an index of hashes cheap to write.

New keys would each land in another block of it, and every commit would write all those blocks.
So the index leads with `is_merged`: new rows gather at its small end, and join the rest in bulk.
"""

from marshal_crawl.store.db.database import Database, Parameters

# A query by key needs this condition to use the index.
EITHER_PART = "is_merged IN (0, 1)"
_FEWEST_MERGED = 1000
_ROWS_IN_A_COMMIT = 100


def merge_if_due(db: Database, table: str, scope: str = "TRUE", values: Parameters = ()) -> None:
    """Merge the new rows once that costs less than writing their blocks again and again."""
    new = f"{scope} AND is_merged = 0"
    count = db.scalar(f"SELECT count(*) FROM {table} WHERE {new}", values)
    if count < _FEWEST_MERGED:
        return
    if count**2 >= 2 * _ROWS_IN_A_COMMIT * db.scalar(f"SELECT max(id) FROM {table}"):
        db.execute(f"UPDATE {table} SET is_merged = 1 WHERE {new}", values)
