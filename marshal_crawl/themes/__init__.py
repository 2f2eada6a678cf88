"""Crawl by themes: clues go in, records and further clues come out."""
