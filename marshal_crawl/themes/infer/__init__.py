"""Themes that write themselves: pure functions from pages to selectors."""
