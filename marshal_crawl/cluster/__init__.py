"""The processes that work for others: a run's children, and `marshal-crawl worker`."""
