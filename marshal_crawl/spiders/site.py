"""Define the same-domain CrawlSpider that the seven tables share, and that users derive from."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from scrapy.link import Link
from scrapy.pipelines import ItemPipelineManager
from scrapy.settings import BaseSettings
from scrapy.spiders import CrawlSpider, Rule
from scrapy.utils.conf import build_component_list

from marshal_crawl.download.network import Network
from marshal_crawl.download.session import MIDDLEWARES
from marshal_crawl.feeds import RowFeeds
from marshal_crawl.harvest.harvest import Harvest, Sink, Visitor
from marshal_crawl.harvest.page_item import read_page
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.job import Job, read_job
from marshal_crawl.model.names import fold
from marshal_crawl.model.options import is_option
from marshal_crawl.model.outcome import State
from marshal_crawl.model.page import Page, QueuedUrl
from marshal_crawl.model.tables import DOCUMENTS, PAGE, Table
from marshal_crawl.model.urls import key_of, origin_of, parse_typed
from marshal_crawl.project import components, options_from
from marshal_crawl.spiders.base import RowSpider, SpiderRun
from marshal_crawl.spiders.links import RuleLink
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.pages.documents import documents_of

_ANY_DEPTH = 1_000_000
_HTTP_ERRORS = "scrapy.spidermiddlewares.httperror.HttpErrorMiddleware"
_AS_IT_IS = Rule().process_request


class TablePipelines(ItemPipelineManager):
    component_name = "table pipeline"

    @classmethod
    def _get_mwlist_from_settings(cls, settings: BaseSettings) -> list[Any]:
        return build_component_list(settings["TABLE_PIPELINES"])


class HarvestRun(SpiderRun):
    """Runs the harvest that the runner gives, or else the one that the spider describes."""

    spider: "SiteSpider"
    harvest: Harvest
    tables: TablePipelines

    def __init__(self, spider: "SiteSpider", arguments: Sequence[Pair], given: Any) -> None:
        super().__init__(spider, arguments, given)
        self._table = spider.table if isinstance(spider.table, Table) else None
        self._has_own_start = self._overrides("start")
        may_name_callbacks = self._has_own_start or any(
            rule.process_request is not _AS_IT_IS for rule in spider.rules
        )
        self.gives_items = (
            any(rule.callback for rule in spider.rules)
            or self._overrides("parse_start_url")
            or (self._table is None and may_name_callbacks)
        )
        self.is_extended = bool(spider.rules or self._has_own_start)
        self.max_depth = _ANY_DEPTH
        if self.gives_items:
            self.settings["SPIDER_MIDDLEWARES_BASE"][_HTTP_ERRORS] = 50

    async def work(self, feeds: RowFeeds | None) -> None:
        if self.given is None:
            job = self._read_job()
            self.harvest = Harvest(job, open_store(self.settings["MARSHAL_STORE"]), Network())
        else:
            self.harvest = self.given
        harvest, sink = self.harvest, self.spider.row_sink
        self.outcome = harvest.outcome
        if self.gives_items:
            harvest.documents = None
        else:
            self.columns, sink = harvest.job.columns, feeds.export if feeds else sink
        self.tables = TablePipelines.from_crawler(self.crawler)
        if feeds:
            await feeds.open_files()
        await harvest.run(self._extended_visit() if self.is_extended else self._visit, sink)
        if feeds and self.gives_items and self.outcome.has_output:
            from marshal_crawl.items import revived

            assert self.outcome.run_id is not None
            pages = documents_of(harvest.db, self.outcome.run_id, -1)
            await feeds.export(revived(item) for _, items in pages for item in items)

    def stop(self, reason: str) -> None:
        if reason == "shutdown" or self.outcome.run_id is None:
            super().stop(reason)
        else:
            self.harvest.stop(State.STOPPED, f"Scrapy closed the spider: {reason}.")

    async def release(self) -> None:
        if hasattr(self, "harvest"):
            await self.harvest.close()
            self.harvest.db.close()
            await self.harvest.session.network.close()

    async def _visit(self, queued: QueuedUrl) -> Page:
        """Read a page that no code of the user's sees, so that it needs no Request or Response."""
        item = read_page(queued, await self.harvest.download(queued))
        await self.tables.process_item_async(item)
        for name in ("response_received_count", "item_scraped_count"):
            self.crawler.stats.inc_value(name)
        return item.page

    def _extended_visit(self) -> Visitor:
        from marshal_crawl.spiders.callbacks import PageScraper

        spider, harvest = self.spider, self.harvest
        self.use_one_worker(harvest)
        # A page that is fetched ahead has no parent yet, and so no rule.
        harvest.prefetches = False
        scraper = PageScraper(self)
        builders = ("_requests_to_follow", "_build_request", "parse_with_rules")
        if not scraper.shows_links and not any(map(self._overrides, builders)):
            rules = enumerate(spider._rules)
            spider.plain_rules = {n for n, rule in rules if rule.process_request is _AS_IT_IS}
        return scraper.visit

    def _overrides(self, method: str) -> bool:
        return getattr(type(self.spider), method) is not getattr(SiteSpider, method)

    def _read_job(self) -> Job:
        spider, start = self.spider, self.start_requests
        options, attributes = self._split_arguments()
        if not any(fold(name) in ("url", "connection") for name, _ in options):
            options += [("connection", f'"{request.url}"') for request in start[:1]]
        elif not self._has_own_start:
            start.clear()
        has_own_links = bool(spider.rules or self.gives_items)
        defaults = options_from(self.settings)
        if has_own_links:
            defaults = [("max_crawl_depth", str(_ANY_DEPTH)), ("variants", "all"), *defaults]
        table = DOCUMENTS if self.gives_items else self._table or PAGE
        job = read_job(table, options, dict(defaults).items())
        more = dict.fromkeys(parse_typed(request.url).url for request in start)
        more.pop(job.url, None)
        allowed = [f"*.{name}" for name in getattr(spider, "allowed_domains", None) or () if name]
        domains = [*job.options.domains, *allowed, *(origin_of(url).server for url in more)]
        changes: dict[str, Any] = {"domains": tuple(dict.fromkeys(domains))}
        if self.gives_items:
            # A redirect takes a level of the frontier, so the callbacks' depth is counted apart.
            self.max_depth = job.max_depth
            changes |= {"max_depth": _ANY_DEPTH, "max_crawl_depth": None}
        # Stored links name rules by number, so other rules make another harvest.
        rules = [
            (getattr(r.callback, "__name__", None), [p.pattern for p in _allowed_by(r)])
            for r in spider._rules
        ]
        traits = key_of(repr([rules, list(more), attributes, job.max_depth]))
        # Workers know only the typed options.
        if more or allowed:
            self.is_extended = True
            MIDDLEWARES.set(self.middlewares)
        return replace(
            job,
            options=replace(job.options, **changes),
            more_urls=tuple(more),
            spider=f"{spider.name} {traits}" if has_own_links or more else None,
            pipelines=components(self.settings, "ITEM_PIPELINES"),
        )

    def _split_arguments(self) -> tuple[list[Pair], list[Pair]]:
        """Return the `-a` values that are options, and those that are only the user's spider's."""
        kind = type(self.spider)
        if kind.__module__.startswith("marshal_crawl."):
            return list(self.arguments), []
        named = inspect.signature(kind.__init__).parameters
        options = [
            (name, value)
            for name, value in self.arguments
            if (is_option(name) or fold(name) in ("url", "connection")) and name not in named
        ]
        return options, [pair for pair in self.arguments if pair not in options]


def _allowed_by(rule: Rule) -> list[Any]:
    return getattr(rule.link_extractor, "allow_res", [])


class SiteSpider(RowSpider, CrawlSpider):
    """A CrawlSpider whose frontier is in the store, so that a killed crawl carries on.

    With callbacks, their items are its output. Without, the rows of `table` are, or of Page.
    """

    run_class = HarvestRun
    table: ClassVar[Table | None] = None
    row_sink: Sink | None = None
    # The numbers of the rules whose requests no code of the user's would see.
    plain_rules: set[int] | tuple[()] = ()

    def _build_request(self, rule_index: int, link: Link) -> Any:
        if rule_index in self.plain_rules:
            return RuleLink(link.url, rule_index, link.text)
        return super()._build_request(rule_index, link)
