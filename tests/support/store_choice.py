"""Which tests of the product run on which store, by parts of their ids."""

# Harvests, views, recrawls and themes. `pytest --postgresql` runs all the rest there too.
ON_BOTH = (
    "tests/cluster/test_workers.py",
    "tests/cluster/test_crawl_steps.py",
    "test_child_tables_and_their_views",
    "tests/changes/test_recrawl.py",
    "tests/store/test_latest.py",
    "test_prune_drops_old_versions_pages_and_rounds",
    "test_accept_releases_the_round_and_its_clues",
)
# These are about the file itself.
SQLITE_ONLY = (
    "tests/store/test_opening.py",
    "tests/store/test_released.py",
    "test_a_copy_is_whole",
    "test_a_full_disk",
    "nearly_full_disk",
    "test_old_runs_are_small",
    "test_the_index_follows_harvests",
    "and_a_replaced_store",
)


def stores_for(test_id, wants_postgresql):
    if any(part in test_id for part in SQLITE_ONLY):
        return ["sqlite"]
    if wants_postgresql:
        return ["postgresql"]
    return ["sqlite", "postgresql"] if any(part in test_id for part in ON_BOTH) else ["sqlite"]
