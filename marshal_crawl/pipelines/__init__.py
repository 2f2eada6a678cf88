"""Provide an item pipeline for each table."""
