"""A stock CrawlSpider with rules and text output.

Arguments: start URL, JSON Lines file, connections, and the rules to skip links and to store pages.
"""

import re
import sys
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from lxml import etree
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import Rule

from benchmarks.baselines.crawl_spider import Pages, crawl


class Documents(Pages):
    def __init__(self, url: str, skip: str, store: str) -> None:
        super().__init__(url)
        links = LinkExtractor(allow_domains=[urlsplit(url).netloc], deny=skip, deny_extensions=[])
        self.rules = [Rule(links, callback="parse_page", follow=True)]
        self._compile_rules()
        self.store = re.compile(store)

    def parse_page(self, response: Response) -> Iterator[dict[str, Any]]:
        if response.status != 200 or not self.store.search(response.url):
            return
        if isinstance(response, HtmlResponse):
            # lxml's quickest way to text, which leaves white space and blocks as they are.
            [body] = response.selector.root.xpath("/html/body")
            etree.strip_elements(body, "script", "style", with_tail=False)
            yield {
                "Url": response.url,
                "Title": response.css("title::text").get(),
                "Content": etree.tostring(body, method="text", encoding="unicode"),
            }


if __name__ == "__main__":
    url, output, connections, skip, store = sys.argv[1:]
    crawl(Documents, output, connections, url=url, skip=skip, store=store)
