"""Define scrapy's settings for this project.

Yours start with `from marshal_crawl.settings import *`.

Our spiders choose their own downloader, scheduler and feeds in spiders/base.py, so any other
spider runs as in any project.
"""

import sys as _sys

BOT_NAME = "marshal_crawl"
SPIDER_MODULES = ["marshal_crawl.spiders"]
COMMANDS_MODULE = "marshal_crawl.cli.scrapy_commands"
LOG_LEVEL = "INFO"
LOG_VERSIONS: list[str] = []
ASYNCIO_EVENT_LOOP = None if _sys.platform == "win32" else "uvloop.Loop"
ROBOTSTXT_OBEY = True

# Both run code for whoever connects.
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False

FEED_MODE = "append"
FEED_EXPORT_ENCODING = "utf-8"
FEED_EXPORTERS = {
    "xlsx": "marshal_crawl.exporters.Xlsx",
    "parquet": "marshal_crawl.exporters.Parquet",
}

# These complete each page of a harvest, before any of ITEM_PIPELINES sees it.
TABLE_PIPELINES = {
    "marshal_crawl.pipelines.preparation.StoreRulesPipeline": 10,
    "marshal_crawl.pipelines.preparation.BrowserPipeline": 60,
    "marshal_crawl.pipelines.preparation.UnsafeLinksPipeline": 90,
    "marshal_crawl.pipelines.tables.AHrefPipeline": 100,
    "marshal_crawl.pipelines.tables.ImagePipeline": 110,
    "marshal_crawl.pipelines.tables.LinkPipeline": 120,
    "marshal_crawl.pipelines.tables.MetaPipeline": 130,
    "marshal_crawl.pipelines.tables.ScriptPipeline": 140,
    "marshal_crawl.pipelines.tables.DocumentsPipeline": 200,
    "marshal_crawl.pipelines.tables.PagePipeline": 1000,
}
