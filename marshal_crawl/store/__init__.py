"""Keep everything in one database. All SQL is here."""
