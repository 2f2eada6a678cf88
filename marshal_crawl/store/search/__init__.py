"""Store what the search index and the search server work from."""
