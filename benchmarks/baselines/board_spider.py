"""A hand-written stock spider for the board. Arguments: list URL, JSON Lines file, connections."""

import sys
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess


class Board(Spider):
    name = "board"

    def parse(self, response: Any) -> Iterator[Any]:
        yield from response.follow_all(css="li.item a", callback=self.parse_item)
        yield from response.follow_all(css="a.next")

    def parse_item(self, response: Any) -> Iterator[dict[str, Any]]:
        closes = datetime.strptime(response.css("time::text").get(), "%d.%m.%Y")
        yield {
            "title": response.css("h1::text").get(),
            "summary": response.css("p.summary::text").get(),
            "budget": float(response.css(".budget::text").re_first(r"EUR (.+)").replace(",", "")),
            "closes": closes.date().isoformat(),
            "tags": response.css(".tag::text").getall(),
            "Url": response.url,
        }


def main(url: str, output: str, connections: str) -> None:
    process = AsyncCrawlerProcess(
        {
            "CONCURRENT_REQUESTS": int(connections),
            "CONCURRENT_REQUESTS_PER_DOMAIN": int(connections),
            "FEEDS": {output: {"format": "jsonlines"}},
            "LOG_LEVEL": "INFO",
            "COOKIES_ENABLED": False,
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
        }
    )
    process.crawl(Board, start_urls=[url])
    process.start()


if __name__ == "__main__":
    main(*sys.argv[1:])
