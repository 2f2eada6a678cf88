"""Hold what a handler has to work with, and what it may ask about its caller."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from marshal_crawl.search.service import SearchService
from marshal_crawl.store.db.connect import in_thread
from marshal_crawl.store.db.database import Database
from marshal_crawl.web.crawls import Crawls
from marshal_crawl.web.policy import Access, Policy

T = TypeVar("T")
H = TypeVar("H", bound=Handler)


@dataclass(frozen=True)
class Context:
    # For short reads on the event loop.
    db: Database
    search: SearchService
    policy: Policy
    crawls: Crawls
    # It holds the folder of the theme files.
    folder: Path

    async def in_thread(self, work: Callable[[Database], T]) -> T:
        return await in_thread(self.db, work)


@dataclass(frozen=True)
class Caller:
    # Only the administrator may see what was fetched with credentials.
    is_administrator: bool
    # False for a member of the public who may search and no more.
    may_read: bool


CONTEXT = web.AppKey("context", Context)
CALLER = web.RequestKey("caller", Caller)
_NEEDS: dict[object, Access] = {}


def context(request: web.Request) -> Context:
    return request.app[CONTEXT]


def caller(request: web.Request) -> Caller:
    return request[CALLER]


def needs(access: Access) -> Callable[[H], H]:
    """Marks a handler. One without a mark needs Access.READ."""

    def mark(handler: H) -> H:
        _NEEDS[handler] = access
        return handler

    return mark


def access_for(request: web.Request) -> Access:
    if request.method not in ("GET", "HEAD"):
        return Access.ADMINISTRATOR
    return _NEEDS.get(request.match_info.handler, Access.READ)
