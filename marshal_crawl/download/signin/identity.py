"""Hold one user's sign-in state with one site, which all runs of a process share."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from marshal_crawl.download.cookies import Cookies
from marshal_crawl.download.exchange import BrowserRequest
from marshal_crawl.extract.forms import SignInForm

_MOST_IDENTITIES = 1024


class ReadWriteLock:
    def __init__(self) -> None:
        self._entrance = asyncio.Lock()
        self._inside = 0
        self._emptied = asyncio.Event()

    @asynccontextmanager
    async def together(self) -> AsyncIterator[None]:
        async with self._entrance:
            self._inside += 1
        try:
            yield
        finally:
            self._inside -= 1
            self._emptied.set()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        async with self._entrance:
            while self._inside:
                self._emptied.clear()
                await self._emptied.wait()
            yield


@dataclass(repr=False)
class Identity:
    cookies: Cookies = field(default_factory=Cookies)
    # An answer to the old session that came during a sign-in could undo its cookies.
    gate: ReadWriteLock = field(default_factory=ReadWriteLock)
    sign_ins: int = 0
    is_signed_in: bool = False
    form: SignInForm | None = None
    # The addresses of the sign-in page, unless it is also a page of content.
    addresses: frozenset[str] = frozenset()
    # A page that is known to tell a live session from a dead one.
    witness: str | None = None
    # Whether anything has shown that the password was taken.
    has_worked: bool = False
    # Whether the last sign-in set no cookie and led nowhere.
    was_ignored: bool = False
    # Those that the last sign-in left.
    cookie_names: frozenset[str] = frozenset()

    def renewed(self, asked: BrowserRequest) -> BrowserRequest:
        """Return the request with the session's present cookies, and the page's others as they
        were.
        """
        headers = {name.lower(): value for name, value in asked.headers.items()}
        now = (self.cookies.header_for(asked.url) or "").split("; ")
        pairs = [
            *(each for each in headers["cookie"].split("; ") if not self._is_ours(each)),
            *(
                each.encode("latin-1").decode(errors="replace")
                for each in now
                if self._is_ours(each)
            ),
        ]
        return replace(asked, headers=headers | {"cookie": "; ".join(pairs)})

    def _is_ours(self, pair: str) -> bool:
        return pair.partition("=")[0] in self.cookie_names


class Identities:
    def __init__(self) -> None:
        self._known: dict[Hashable, Identity] = {}

    def get(self, key: Hashable) -> Identity:
        if len(self._known) >= _MOST_IDENTITIES and key not in self._known:
            del self._known[next(iter(self._known))]
        return self._known.setdefault(key, Identity())

    async def close(self) -> None:
        self._known.clear()
