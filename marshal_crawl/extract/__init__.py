"""From a body to text, links and elements."""
