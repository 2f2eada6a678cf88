"""Show messages on standard error, for processes that Scrapy's command did not start."""

import logging
import sys


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar redirects it.
        print(self.format(record), file=sys.stderr, flush=True)


def show_messages(*, quiet: bool = False, with_time: bool = False) -> None:
    """Show our own messages, and other libraries' warnings."""
    least = logging.WARNING if quiet else logging.INFO
    handler = _StandardError()
    handler.addFilter(
        lambda record: (
            record.levelno
            >= (least if record.name.startswith("marshal_crawl") else logging.WARNING)
        )
    )
    pattern = "%(asctime)s %(message)s" if with_time else "%(message)s"
    logging.basicConfig(format=pattern, datefmt="%Y-%m-%d %H:%M:%S", handlers=[handler], force=True)
    logging.getLogger("marshal_crawl").setLevel(least)
