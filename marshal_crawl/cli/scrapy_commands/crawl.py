"""`scrapy crawl`, with repeated `-a` values and this project's exit statuses."""

import argparse
import asyncio
import os
import sys

from scrapy.commands import crawl
from scrapy.exceptions import UsageError

from marshal_crawl.errors import MarshalError
from marshal_crawl.memory import tune_garbage_collector
from marshal_crawl.model.names import unknown
from marshal_crawl.spiders.base import RowSpider


class Command(crawl.Command):
    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        self._arguments = [tuple(argument.split("=", 1)) for argument in opts.spargs]
        super().process_options(args, opts)
        assert self.settings is not None
        # Scrapy would otherwise build two debug records for each page, only to throw them away.
        levels = {"scrapy": self.settings["LOG_LEVEL"], **self.settings.getdict("LOG_LEVELS")}
        self.settings.set("LOG_LEVELS", levels, "cmdline")
        # Parts that know nothing of Scrapy read these, and so do child processes.
        for name, value in self.settings.items():
            if str(name).startswith("MARSHAL_"):
                os.environ[str(name)] = str(value)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) != 1:
            raise UsageError("Name one spider, and give its options with -a NAME=VALUE.")
        try:
            self._crawl(args[0])
        except MarshalError as error:
            print(f"Error: {error}", file=sys.stderr)
            self.exitcode = error.exit_status

    def _crawl(self, name: str) -> None:
        process = self.crawler_process
        assert process is not None and self.settings is not None
        if name not in process.spider_loader.list():
            raise unknown("spider", name, process.spider_loader.list())
        spider_class = process.spider_loader.load(name)
        assert issubclass(spider_class, RowSpider)
        arguments = spider_class.prepare(self._arguments, self.settings)
        crawler = process.create_crawler(spider_class)
        crawling = process.crawl(crawler, **arguments)
        tune_garbage_collector()
        process.start()
        assert isinstance(crawling, asyncio.Task)
        if crawling.done() and not crawling.cancelled():
            crawling.result()
        assert isinstance(crawler.spider, RowSpider)
        outcome = crawler.spider.outcome
        outcome.raise_if_failed()
        print(outcome.summary(), file=sys.stderr)
        self.exitcode = outcome.exit_status
