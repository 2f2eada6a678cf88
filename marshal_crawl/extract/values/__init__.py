"""Read numbers and dates from a page's text."""
