"""Keep an index of hashes cheap to write.

New keys would each land in another block of it, and every commit would write all those blocks.
So the index leads with `tier`. New rows gather in the small tier 0, and a full tier joins a larger
one in bulk. A row is thus rewritten a few times at most, however large the table grows.
"""

from marshal_crawl.store.db.database import Database, Parameters

# How many rows each tier holds, with those below it. The last tier takes all the rest.
_CAPACITIES = (1500, 25_000, 400_000, 6_000_000)
LAST_TIER = len(_CAPACITIES)
# A query by key needs this condition to use the index.
ANY_TIER = f"tier IN {tuple(range(LAST_TIER + 1))}"


def merge_full_tiers(
    db: Database, table: str, scope: str = "TRUE", values: Parameters = ()
) -> None:
    """Move the rows of full tiers to the first one that has room for them."""
    count = f"SELECT count(*) FROM {table} WHERE {scope} AND tier <= ?"
    with_room = (n for n, most in enumerate(_CAPACITIES) if db.scalar(count, (*values, n)) < most)
    if tier := next(with_room, LAST_TIER):
        db.execute(f"UPDATE {table} SET tier = {tier} WHERE {scope} AND tier < {tier}", values)
