"""Scrapy's settings for this project. What a user tunes is an option: see docs/options.md."""

import sys

BOT_NAME = "marshal_crawl"
SPIDER_MODULES = ["marshal_crawl.spiders"]
COMMANDS_MODULE = "marshal_crawl.cli.scrapy_commands"
LOG_LEVEL = "INFO"
LOG_VERSIONS: list[str] = []
ASYNCIO_EVENT_LOOP = None if sys.platform == "win32" else "uvloop.Loop"

# Both run code for whoever connects.
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False

# The frontier is in the store, and the download path belongs to the process.
SCHEDULER = "marshal_crawl.spiders.base.PassThroughScheduler"
DOWNLOADER = "marshal_crawl.spiders.base.SpiderDownloader"
SPIDER_MIDDLEWARES_BASE: dict[str, int] = {}
WARN_ON_GENERATOR_RETURN_VALUE = False

EXTENSIONS_BASE = {
    "scrapy.extensions.corestats.CoreStats": 0,
    "scrapy.extensions.closespider.CloseSpider": 0,
    "scrapy.extensions.logstats.LogStats": 0,
    "marshal_crawl.feeds.RowFeeds": 0,
}

FEED_MODE = "append"
FEED_EXPORT_ENCODING = "utf-8"
FEED_STORAGES = dict.fromkeys(("", "file"), "marshal_crawl.feeds.WholeFileStorage")
FEED_EXPORTERS = {
    **dict.fromkeys(("jsonlines", "jsonl", "jl"), "marshal_crawl.exporters.JsonLines"),
    "json": "marshal_crawl.exporters.Json",
    "csv": "marshal_crawl.exporters.Csv",
    "xml": "marshal_crawl.exporters.Xml",
    "xlsx": "marshal_crawl.exporters.Xlsx",
    "parquet": "marshal_crawl.exporters.Parquet",
}

# A spider that harvests adds these to the user's own ITEM_PIPELINES.
TABLE_PIPELINES = {
    "marshal_crawl.pipelines.preparation.StoreRulesPipeline": 10,
    "marshal_crawl.pipelines.preparation.UnsafeLinksPipeline": 90,
    "marshal_crawl.pipelines.preparation.BrowserPipeline": 60,
    "marshal_crawl.pipelines.tables.AHrefPipeline": 100,
    "marshal_crawl.pipelines.tables.ImagePipeline": 110,
    "marshal_crawl.pipelines.tables.LinkPipeline": 120,
    "marshal_crawl.pipelines.tables.MetaPipeline": 130,
    "marshal_crawl.pipelines.tables.ScriptPipeline": 140,
    "marshal_crawl.pipelines.tables.DocumentsPipeline": 200,
    "marshal_crawl.pipelines.tables.PagePipeline": 1000,
}
