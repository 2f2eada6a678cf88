"""Offer the product to Python programs."""
