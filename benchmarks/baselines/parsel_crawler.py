"""Crawlee's ParselCrawler. Arguments: start URL, JSON Lines file, connections.

It keeps its queue in memory and starts at full concurrency. Both are faster than its defaults.
"""

import asyncio
import hashlib
import json
import sys
from pathlib import Path

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext
from crawlee.storage_clients import MemoryStorageClient


async def crawl(url: str, connections: int) -> list[str]:
    lines = []

    async def read_page(context: ParselCrawlingContext) -> None:
        is_html = "html" in context.http_response.headers.get("content-type", "")
        row = {
            "Url": context.request.url.partition("#")[0],
            "Title": context.selector.css("title::text").get() if is_html else None,
            "StatusCode": context.http_response.status_code,
            "MD5": hashlib.md5(await context.http_response.read()).hexdigest(),
        }
        lines.append(json.dumps(row) + "\n")
        if is_html:
            # "same-domain" would download the public suffix list.
            await context.enqueue_links(strategy="same-origin")

    crawler = ParselCrawler(
        request_handler=read_page,
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=connections,
            desired_concurrency=connections,
            max_concurrency=connections,
        ),
        ignore_http_error_status_codes=[404],
    )
    await crawler.run([url])
    return lines


def main(url: str, output: str, connections: str) -> None:
    Path(output).write_text("".join(asyncio.run(crawl(url, int(connections)))))


if __name__ == "__main__":
    main(*sys.argv[1:])
