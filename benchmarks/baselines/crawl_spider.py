"""A stock CrawlSpider. Arguments: start URL, JSON Lines file, connections."""

import hashlib
import sys
from collections.abc import AsyncIterator, Iterator
from typing import Any
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class Pages(CrawlSpider):
    name = "pages"

    def __init__(self, url: str) -> None:
        self.url = url
        # The other crawlers fetch linked documents, so this one does too.
        links = LinkExtractor(allow_domains=[urlsplit(url).netloc], deny_extensions=[])
        self.rules = [Rule(links, callback="parse_page", follow=True)]
        super().__init__()

    async def start(self) -> AsyncIterator[Request]:
        # Unlike one from start_urls, this request is remembered, so the page is fetched once.
        yield Request(self.url)

    def parse_page(self, response: Response) -> Iterator[dict[str, Any]]:
        is_html = isinstance(response, HtmlResponse)
        yield {
            "Url": response.url,
            "Title": response.css("title::text").get() if is_html else None,
            "StatusCode": response.status,
            "MD5": hashlib.md5(response.body).hexdigest(),
        }

    def parse_start_url(self, response: Response, **kwargs: Any) -> Iterator[dict[str, Any]]:
        return self.parse_page(response)


def crawl(spider: type[CrawlSpider], output: str, connections: str, **arguments: str) -> None:
    process = AsyncCrawlerProcess(
        {
            "CONCURRENT_REQUESTS": int(connections),
            "CONCURRENT_REQUESTS_PER_DOMAIN": int(connections),
            "FEEDS": {output: {"format": "jsonlines"}},
            "HTTPERROR_ALLOW_ALL": True,
            "LOG_LEVEL": "INFO",
            # The cookie middleware is what makes tldextract download the public suffix list.
            "COOKIES_ENABLED": False,
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
        }
    )
    process.crawl(spider, **arguments)
    process.start()


if __name__ == "__main__":
    url, output, connections = sys.argv[1:]
    crawl(Pages, output, connections, url=url)
