"""From rows to files."""
