"""Keep the store in PostgreSQL."""
