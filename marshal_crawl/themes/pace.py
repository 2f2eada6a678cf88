"""A crawl's own waits, and telling them from being stuck."""

import asyncio
import random
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from marshal_crawl.model.options import Options
from marshal_crawl.model.themes.crawl_step import CrawlStep


class Pace:
    def __init__(self, step: CrawlStep, options: Options) -> None:
        self._idle = step.idle
        scrolling = step.scroll_more_pages / step.scroll_window_ratio
        loading = options.timeout * (options.retries + 1) + (options.delay or 0) / 1000
        self._allowance = loading + step.lazy_cycle + scrolling
        self._moved_at = monotonic()
        self._waits = 0

    @property
    def seconds_without_progress(self) -> float:
        return 0 if self._waits else max(0, monotonic() - self._moved_at - self._allowance)

    def moved(self) -> None:
        self._moved_at = monotonic()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._waits += 1
        try:
            yield
        finally:
            self._waits -= 1
            self.moved()

    async def after_page(self) -> None:
        self.moved()
        if self._idle:
            with self.waiting():
                await asyncio.sleep(random.uniform(*self._idle))
