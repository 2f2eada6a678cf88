"""An item pipeline for each table."""
