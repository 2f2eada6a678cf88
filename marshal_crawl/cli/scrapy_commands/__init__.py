"""Replacements for Scrapy's own commands."""
