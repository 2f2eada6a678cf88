"""Find what changed between runs."""
