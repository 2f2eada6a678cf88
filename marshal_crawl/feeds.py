"""Fill Scrapy's feeds with the stored rows, and replace them only after a run that has output."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.extensions.feedexport import FeedExporter, FileFeedStorage

from marshal_crawl.errors import OutputError
from marshal_crawl.export.whole_file import WholeFile
from marshal_crawl.model.outcome import Outcome


class WholeFileStorage(FileFeedStorage):
    _file: WholeFile | None = None
    _outcome: Outcome

    def open(self, spider: Spider) -> IO[bytes]:
        self._outcome = _outcome_of(spider)
        path = Path(self.path)
        if "x" in self.write_mode and path.exists():
            raise OutputError(f"{path} exists, and FEED_MODE forbids replacing it.")
        self._file = WholeFile(path, append="a" in self.write_mode)
        return self._file.stream

    def store(self, file: IO[bytes]) -> None:
        assert self._file
        try:
            if self._outcome.may_write(Path(self.path)):
                self._file.commit()
        except OutputError as error:
            self._outcome.fail(error)

    def discard(self) -> None:
        if self._file:
            self._file.discard()


class RowFeeds(FeedExporter):
    """Fills the feeds from the store, not from items, so a resumed run's feed has all rows."""

    def __init__(self, crawler: Crawler) -> None:
        try:
            super().__init__(crawler)
        except NotConfigured:
            if crawler.settings["FEEDS"]:
                raise OutputError("A feed cannot be written as it is given; see above.") from None
            raise

    async def open_files(self) -> None:
        """Find out before the crawl that a feed cannot be written."""
        if len(self.slots) < len(self.feeds):
            raise OutputError("A feed cannot be opened; see above.")
        for slot in self.slots:
            if isinstance(slot.storage, WholeFileStorage):
                await slot.start_exporting()

    async def export(self, rows: Iterable[Any]) -> None:
        spider = self.crawler.spider
        assert spider
        try:
            for row in rows:
                await super().item_scraped(row, spider)
        except OSError as error:
            raise OutputError(f"Cannot write the feed: {error.strerror}.") from error

    async def item_scraped(self, item: Any, spider: Spider) -> None:
        pass

    async def close_spider(self, spider: Spider) -> None:
        slots = self.slots
        if not _outcome_of(spider).has_output:
            self.slots = []
        stats = self.crawler.stats
        await super().close_spider(spider)
        for slot in slots:
            if isinstance(slot.storage, WholeFileStorage):
                slot.storage.discard()
        counts = stats.get_stats().items()
        stored = sum(n for name, n in counts if name.startswith("feedexport/success_count/"))
        expected = sum(
            1 for slot in self.slots if slot.itemcount or (slot.batch_id == 1 and slot.store_empty)
        )
        has_failed = any(name.startswith("feedexport/failed_count/") for name, _ in counts)
        if has_failed or stored < expected:
            _outcome_of(spider).fail(OutputError("The feed could not be written; see above."))


def _outcome_of(spider: Any) -> Outcome:
    outcome: Outcome = spider.spider_run.outcome
    return outcome
