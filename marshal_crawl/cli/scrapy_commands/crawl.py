"""Make `scrapy crawl` give our spiders repeated `-a` values, and exit with our statuses."""

import argparse
import asyncio
import sys
from typing import TYPE_CHECKING, cast

from scrapy.commands import crawl

from marshal_crawl.errors import MarshalError
from marshal_crawl.memory import tune_garbage_collector
from marshal_crawl.model.names import unknown

if TYPE_CHECKING:
    from marshal_crawl.spiders.base import RowSpider


class Command(crawl.Command):
    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        # Scrapy imports the spiders next.
        tune_garbage_collector()
        self._arguments = [tuple(argument.split("=", 1)) for argument in opts.spargs]
        super().process_options(args, opts)
        assert self.settings is not None
        # Scrapy would otherwise build two debug records for each page, only to throw them away.
        levels = {"scrapy": self.settings["LOG_LEVEL"], **self.settings.getdict("LOG_LEVELS")}
        self.settings.setdict({"LOG_LEVELS": levels, "SUMMARY_IS_PRINTED": True}, "cmdline")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from marshal_crawl.spiders.base import RowSpider

        assert self.crawler_process is not None
        loader = self.crawler_process.spider_loader
        try:
            if len(args) == 1 and args[0] not in loader.list():
                raise unknown("spider", args[0], loader.list())
            if len(args) == 1 and issubclass(loader.load(args[0]), RowSpider):
                self._crawl(args[0], opts.spargs)
            else:
                super().run(args, opts)
        except MarshalError as error:
            print(f"Error: {error}", file=sys.stderr)
            self.exitcode = error.exit_status

    def _crawl(self, name: str, attributes: dict[str, str]) -> None:
        process = self.crawler_process
        assert process is not None
        crawler = process.create_crawler(name)
        is_ours = crawler.spidercls.__module__.startswith("marshal_crawl.")
        crawling = process.crawl(
            crawler, _arguments=self._arguments, **({} if is_ours else attributes)
        )
        process.start()
        assert isinstance(crawling, asyncio.Task)
        if crawling.done() and not crawling.cancelled():
            crawling.result()
        outcome = cast("RowSpider", crawler.spider).spider_run.outcome
        outcome.raise_if_failed()
        print(outcome.summary(), file=sys.stderr)
        self.exitcode = outcome.exit_status
