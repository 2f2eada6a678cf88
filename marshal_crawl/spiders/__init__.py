"""Provide the spiders that `scrapy crawl` runs, and the one to derive your own from."""

from marshal_crawl.spiders.site import SiteSpider

__all__ = ["SiteSpider"]
