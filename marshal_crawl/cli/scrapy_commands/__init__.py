"""Replace some of Scrapy's own commands."""
