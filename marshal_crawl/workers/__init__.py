"""Share one harvest or crawl among several processes, which meet only in the store."""
