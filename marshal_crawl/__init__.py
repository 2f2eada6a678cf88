"""Point it at a web site and get tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from marshal_crawl.errors import BadInput, IncompleteWarning, MarshalError, RunFailed
from marshal_crawl.version import VERSION as __version__

if TYPE_CHECKING:
    from marshal_crawl.api.client import Client
    from marshal_crawl.api.file_post import post
    from marshal_crawl.api.records import records
    from marshal_crawl.api.rows import rows
    from marshal_crawl.api.scrape import scrape
    from marshal_crawl.file_post.errors import PostError
    from marshal_crawl.router.protocol import RouterError

__all__ = [
    "BadInput",
    "Client",
    "IncompleteWarning",
    "MarshalError",
    "PostError",
    "RouterError",
    "RunFailed",
    "__version__",
    "post",
    "records",
    "rows",
    "scrape",
]

# Imported on first use, so that every command does not pay for them.
_HOMES = {
    "Client": "marshal_crawl.api.client",
    "RouterError": "marshal_crawl.router.protocol",
    "PostError": "marshal_crawl.file_post.errors",
    "post": "marshal_crawl.api.file_post",
    "records": "marshal_crawl.api.records",
    "rows": "marshal_crawl.api.rows",
    "scrape": "marshal_crawl.api.scrape",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
