"""The JSON TCP router."""
