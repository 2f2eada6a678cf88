"""The store in PostgreSQL, which several machines can share."""
