"""Store themes: clues, pages, records and held rounds."""
