"""Define themes, clues and records, which the extractor, the crawl and the store share."""
