"""One class with rules, on either base. Arguments: URL, output, connections, base, pattern."""

import sys
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from scrapy.http import Response
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

from benchmarks.baselines.crawl_spider import crawl


def spider_on(base: Any, url: str, pattern: str) -> type[CrawlSpider]:
    host = urlsplit(url).netloc

    class Headings(base):  # type: ignore[misc]
        name = "headings"
        start_urls = (url,)
        rules = (
            Rule(LinkExtractor(pattern, allow_domains=host), callback="item", follow=True),
            Rule(LinkExtractor(allow_domains=host)),
        )

        def item(self, response: Response) -> Iterator[dict[str, Any]]:
            texts = response.css("title::text, h1 ::text").getall()
            yield {"url": response.url, "heading": " ".join(texts)}

    return Headings


if __name__ == "__main__":
    url, output, connections, base, pattern = sys.argv[1:]
    if base == "SiteSpider":
        from marshal_crawl.spiders import SiteSpider

        crawl(spider_on(SiteSpider, url, pattern), output, connections)
    else:
        crawl(spider_on(CrawlSpider, url, pattern), output, connections)
