"""Captures as scrapy-playwright's manual has them: a page method on each request."""

import os
from pathlib import Path

import scrapy
from scrapy_playwright.page import PageMethod


class Captures(scrapy.Spider):
    name = "captures"

    async def start(self):
        if self.column == "Image":
            capture = ["screenshot", {"full_page": True}]
        else:
            capture = ["pdf", {"format": "A4", "print_background": True}]
        for number, url in enumerate(Path(self.urls).read_text().split()):
            path = Path(self.folder, f"{number}.{'png' if self.column == 'Image' else 'pdf'}")
            methods = [
                PageMethod("wait_for_timeout", 200),
                PageMethod(capture[0], path=path, **capture[1]),
            ]
            yield scrapy.Request(url, meta={"playwright": True, "playwright_page_methods": methods})

    def parse(self, response):
        yield {"Url": response.url}

    custom_settings = {  # noqa: RUF012
        "DOWNLOAD_HANDLERS": {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"},
        "PLAYWRIGHT_CONTEXTS": {"default": {"viewport": {"width": 1280, "height": 800}}},
        "PLAYWRIGHT_LAUNCH_OPTIONS": {
            "executable_path": os.environ["MARSHAL_CHROMIUM"],
            "args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        },
        "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
        "DOWNLOAD_DELAY": 0,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "LOG_LEVEL": "WARNING",
    }
