from textwrap import dedent

import pytest


@pytest.fixture
def project(product):
    """Makes the product's folder a user's Scrapy project, with `code` as the module `mine`."""
    del product.environment["SCRAPY_SETTINGS_MODULE"]

    def make(code="", folder=product.folder, **settings):
        lines = [f"{name} = {value!r}" for name, value in settings.items()]
        files = {
            "scrapy.cfg": "[settings]\ndefault = my_settings\n",
            "my_settings.py": "\n".join(
                ["from marshal_crawl.settings import *", "SPIDER_MODULES += ['mine']", *lines]
            ),
            "mine.py": _IMPORTS + dedent(code),
        }
        for name, text in files.items():
            (folder / name).write_text(text)

    return make


_IMPORTS = """
import dataclasses, datetime, scrapy
from scrapy import Request, signals
from scrapy.exceptions import DropItem, IgnoreRequest
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule
from marshal_crawl.spiders import SiteSpider
"""
