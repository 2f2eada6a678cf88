"""Read text, links, elements and values from a body."""
