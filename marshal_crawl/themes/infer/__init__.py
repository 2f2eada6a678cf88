"""Infer themes, by pure functions from pages to selectors."""
