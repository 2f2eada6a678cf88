"""Several processes on one harvest or crawl. They meet only in the store."""
