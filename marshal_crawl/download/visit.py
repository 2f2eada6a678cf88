"""Hold what a request takes over from the ones that led to it: their cookies, and the Referer.

A visit is a page with its redirects, an asset of a page, or a clue with all its pages. It belongs
to the task that makes the requests, so it reaches them through every layer in between.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from marshal_crawl.model.fetch_result import FetchResult

_POLICY_ELEMENT = re.compile(rb"""<meta\b[^<>]*\bname\s*=\s*["']?referrer\b[^<>]*""", re.IGNORECASE)
_WITHHOLDS = re.compile(r"no-referrer(?!-)|same-origin|never", re.IGNORECASE)
_HEAD_BYTES = 16384


@dataclass(slots=True)
class Visit:
    # The URL that was asked for first.
    url: str
    # Whether the user named it, so that its cookies hold for the whole run.
    is_start: bool = False
    # The page that names what is asked for, and whether other origins may be told so.
    referrer: str | None = None
    tells_others: bool = True
    # The answers whose cookies hold for this visit alone.
    cookie_setters: list[FetchResult] = field(default_factory=list)
    # Those of the page that names an asset. Other pages may name it too, so they are a last resort.
    page_cookie_setters: list[FetchResult] = field(default_factory=list)

    def take_cookies(self, answer: FetchResult) -> None:
        if answer.header("set-cookie") is not None:
            self.cookie_setters.append(FetchResult(answer.url, headers=answer.headers))

    def stand_on(self, page: FetchResult) -> None:
        """Make this page the Referer of what follows."""
        head = page.body.head(_HEAD_BYTES) if page.body else b""
        element = _POLICY_ELEMENT.search(head)
        policy = element[0].decode("latin-1") if element else page.header("referrer-policy")
        self.referrer = page.url.partition("#")[0]
        self.tells_others = not _WITHHOLDS.search((policy or "").rpartition(",")[2])

    def second_try(self, *, is_on_site: bool) -> "Visit | None":
        """Return another way to ask for a file that was forbidden, if there is one."""
        if self.page_cookie_setters and is_on_site:
            setters = self.page_cookie_setters + self.cookie_setters
            return replace(self, cookie_setters=setters, page_cookie_setters=[])
        # An element may withhold the Referer, to get past another site's ban on hot links.
        has_told = self.referrer and self.tells_others and not is_on_site
        return replace(self, tells_others=False) if has_told else None


CURRENT = ContextVar[Visit | None]("visit", default=None)


@contextmanager
def visiting(visit: Visit) -> Iterator[Visit]:
    """Make the requests meanwhile, those of new tasks too, a part of this visit."""
    token = CURRENT.set(visit)
    try:
        yield visit
    finally:
        CURRENT.reset(token)


def visit_of(page: FetchResult) -> Visit:
    """Return the visit that a page came by."""
    if (visit := CURRENT.get()) and visit.url:
        return visit
    url, earlier = page.came_by or (page.url.partition("#")[0], [])
    visit = Visit(url, cookie_setters=[*earlier])
    visit.take_cookies(page)
    return visit


def visit_from(page: FetchResult) -> Visit:
    """Return the visit that asks for what a page names, such as its images. It has no URL."""
    visit = Visit("", page_cookie_setters=visit_of(page).cookie_setters)
    visit.stand_on(page)
    return visit


def visit_after(redirect: FetchResult) -> Visit:
    """Return the visit that goes on after the first answer of a chain."""
    outer = CURRENT.get()
    if outer and outer.url:
        return outer
    # A page's assets must not get each other's cookies.
    visit = replace(outer, cookie_setters=[*outer.cookie_setters]) if outer else Visit("")
    visit.url = redirect.url
    visit.take_cookies(redirect)
    return visit
