"""Answer queries as JSON over TCP."""
