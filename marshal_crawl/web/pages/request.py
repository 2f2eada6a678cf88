"""Hold what a request asks for, in a form that another thread may read."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import urlencode

from aiohttp import web

from marshal_crawl.errors import BadInput, NotStored
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.overview import has_theme
from marshal_crawl.store.pages.runs import Run, get_run
from marshal_crawl.web.context import CALLER, Caller, context

_DIGITS = 18


@dataclass(frozen=True)
class PageRequest:
    pairs: tuple[tuple[str, str], ...]
    caller: Caller
    has_administrator: bool
    # The page to come back to, relative to the first page.
    address: str

    @classmethod
    def of(cls, request: web.Request) -> Self:
        pairs = tuple((_encodable(k), _encodable(v)) for k, v in request.query.items())
        # A request that the guard refused early has no caller.
        caller = request.get(CALLER) or Caller(is_administrator=False, may_read=False)
        address = request.rel_url.raw_path_qs[1:] if request.method == "GET" else ""
        return cls(pairs, caller, context(request).policy.credentials is not None, address)

    @property
    def public_only(self) -> bool:
        return not self.caller.is_administrator

    @property
    def sign_in(self) -> str:
        """Return the link that asks for the password, and then leads back here."""
        is_there = self.address.partition("?")[0] == "sign-in"
        return self.address if is_there else link("sign-in", back=self.address)

    def all(self, name: str) -> list[str]:
        return [value for key, value in self.pairs if key == name]

    def text(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def number(self, name: str) -> int:
        """Return 0 if it is not given."""
        text = self.text(name).strip() or "0"
        if not text.isdecimal() or len(text) > _DIGITS:
            raise BadInput(f"{name} must be a whole number.")
        return int(text)

    def only(self, *names: str) -> list[tuple[str, str]]:
        return [pair for pair in self.pairs if pair[0] in names]

    def without(self, *names: str) -> list[tuple[str, str]]:
        return [pair for pair in self.pairs if pair[0] not in names]

    def again(self, path: str, **changes: object) -> str:
        """Return a link with the same parameters but these. None takes one out."""
        return _joined(path, [*self.without(*changes), *changes.items()])

    def run(self, db: Database) -> Run:
        run = get_run(db, self.number("run"))
        if run.account is not None and self.public_only:
            raise NotStored(f"Only the administrator can see run {run.id}.")
        return run

    def theme(self, db: Database, *, is_uploaded: bool = False) -> str:
        """Return the theme's name. No near one is suggested, since that might be private."""
        name = self.text("uploaded" if is_uploaded else "theme")
        if not has_theme(db, name, is_uploaded=is_uploaded, public_only=self.public_only):
            raise NotStored(f"There is no theme {name[:100]!r} to show.")
        return name


def link(path: str, **parameters: object) -> str:
    return _joined(path, list(parameters.items()))


def _joined(path: str, pairs: list[tuple[str, object]]) -> str:
    query = urlencode([pair for pair in pairs if pair[1] not in (None, "")], doseq=True)
    return f"{path}?{query}" if query else path


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
