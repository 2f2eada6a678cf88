"""Choose Scrapy's components for our spiders, and warn of the settings for those left out."""

import logging
from pathlib import Path
from typing import Any

from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.conf import closest_scrapy_cfg

from marshal_crawl import settings as own
from marshal_crawl.project import components, is_set

logger = logging.getLogger(__name__)
_WARNING = "The setting %s has no effect on this spider: %s."
_ABOVE_ALL = 100
_FORMATS = {"JsonLines": "jsonlines jsonl jl", "Json": "json", "Csv": "csv", "Xml": "xml"}
# Scrapy's own components that can work here, each under the settings that call for it.
_OPTIONAL = {
    "HTTPCACHE_ENABLED": "downloadermiddlewares.httpcache.HttpCacheMiddleware",
    "DEFAULT_REQUEST_HEADERS": "downloadermiddlewares.defaultheaders.DefaultHeadersMiddleware",
    "MEMUSAGE_": "extensions.memusage.MemoryUsage",
    "CLOSESPIDER_": "extensions.closespider.CloseSpider",
}
# What to use in place of the settings whose names start so.
_NO_EFFECT = {
    "AUTOTHROTTLE_ENABLED": "a host's pace follows its answers; DOWNLOAD_DELAY slows it further",
    "JOBDIR": "the store keeps the crawl's place, and MARSHAL_STORE names it",
    "DOWNLOAD_HANDLERS PLAYWRIGHT_": "use the option javascript=true, or a scrapy.Spider",
    "SCHEDULER DEPTH_PRIORITY DUPEFILTER_": "each URL is fetched once, breadth first; see `keys`",
    "DOWNLOADER_CLIENT DOWNLOAD_TLS DOWNLOAD_VERIFY DOWNLOAD_BIND DNS": "use a scrapy.Spider",
    "DOWNLOAD_SLOTS CONCURRENT_REQUESTS_PER_IP": "use CONCURRENT_REQUESTS_PER_DOMAIN",
    "RANDOMIZE_DOWNLOAD_DELAY DOWNLOAD_DELAY_JITTER": "use a crontab thread's idle times",
    "RETRY_HTTP_CODES RETRY_EXCEPTIONS": "add Scrapy's RetryMiddleware to DOWNLOADER_MIDDLEWARES",
    "REDIRECT_ METAREFRESH_": "redirects are followed, up to MARSHAL_LIMIT_REDIRECTS",
    "COOKIES_": "cookies are always kept; the option `cookies` gives some",
    "HTTPAUTH_": "use the options username and password",
    "ROBOTSTXT_USER_AGENT ROBOTSTXT_PARSER": "robots.txt is read for USER_AGENT",
    "URLLENGTH_LIMIT": "use MARSHAL_LIMIT_URL_BYTES",
    "REFERRER_POLICY COMPRESSION_ HTTPPROXY_": "use a downloader middleware",
}


def warn_of_useless(settings: BaseSettings) -> None:
    for name in map(str, settings):
        if is_set(settings, name) and settings[name] != getattr(default_settings, name, None):
            for starts, advice in _NO_EFFECT.items():
                if name.startswith(tuple(starts.split())):
                    logger.warning(_WARNING, name, advice)


def choose_components(settings: BaseSettings) -> None:
    given = [str(name) for name in settings if is_set(settings, str(name))]
    optional = {
        f"scrapy.{path}" for start, path in _OPTIONAL.items() for n in given if n.startswith(start)
    }
    kept = optional | {
        f"scrapy.extensions.{n}" for n in ("corestats.CoreStats", "logstats.LogStats")
    }
    chosen: dict[Any, Any] = {
        name: {path: order for path, order in settings[name].items() if path in kept}
        for name in ("EXTENSIONS_BASE", "DOWNLOADER_MIDDLEWARES_BASE", "SPIDER_MIDDLEWARES_BASE")
    }
    chosen["EXTENSIONS_BASE"]["marshal_crawl.feeds.RowFeeds"] = 0
    chosen["SCHEDULER"] = "marshal_crawl.spiders.base.StartScheduler"
    chosen["DOWNLOADER"] = "marshal_crawl.spiders.base.SessionDownloader"
    chosen["WARN_ON_GENERATOR_RETURN_VALUE"] = False
    if not closest_scrapy_cfg():  # Scrapy would turn the cache off.
        chosen["HTTPCACHE_DIR"] = str(Path(".scrapy", settings["HTTPCACHE_DIR"]).resolve())
    if is_set(settings, "DOWNLOADER"):
        logger.warning(_WARNING, "DOWNLOADER", "use a downloader middleware")
    settings.setdict(chosen, _ABOVE_ALL)
    for scheme in ("", "file"):
        settings["FEED_STORAGES_BASE"][scheme] = "marshal_crawl.feeds.WholeFileStorage"
    for exporter, formats in _FORMATS.items():
        for name in formats.split():
            settings["FEED_EXPORTERS_BASE"][name] = f"marshal_crawl.exporters.{exporter}"
    if not components(settings, "TABLE_PIPELINES"):
        settings["TABLE_PIPELINES"] = own.TABLE_PIPELINES
