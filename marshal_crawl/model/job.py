"""Describe what a harvest was asked for, and all that follows from it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from marshal_crawl.errors import BadInput
from marshal_crawl.model.accounts import account_of, fingerprint
from marshal_crawl.model.connection import Pair, split_connection
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.login_urls import address_of, login_url
from marshal_crawl.model.names import fold
from marshal_crawl.model.options import DEFAULT_DEPTH, SPECS, Options, is_option, read_options
from marshal_crawl.model.routes import typed_address, without_route
from marshal_crawl.model.rules import Rules
from marshal_crawl.model.site import Site
from marshal_crawl.model.tables import DOCUMENTS, ELEMENT_TABLES, PAGE, Column, Source, Table
from marshal_crawl.model.url_secrets import has_secrets, with_plain_variables
from marshal_crawl.model.urls import parse_typed
from marshal_crawl.project import user_options, user_pipelines

if TYPE_CHECKING:
    from marshal_crawl.model.documents import DocumentSpec


@dataclass(frozen=True)
class Job:
    table: Table
    url: str
    options: Options
    # The one page to describe. `url` then only says what the site is.
    page: str | None = None
    # Further start URLs, and what names the rules and callbacks, of a user's spider.
    more_urls: tuple[str, ...] = ()
    spider: str | None = None
    # The user's item pipelines, which may change rows and add columns.
    pipelines: tuple[str, ...] = field(default_factory=user_pipelines)

    def __post_init__(self) -> None:
        if self.table is not DOCUMENTS and (self.options.extract or self.options.process):
            raise BadInput("extract and process are for `documents`, not for the other tables.")
        if self.table is not DOCUMENTS and (self.options.markdown or self.options.content != "all"):
            raise BadInput("content and markdown are for `documents`, not for the other tables.")
        _ = self.columns  # refuses unknown ones
        if max(len(self.url), len(self.first_url)) > limits().url_bytes:
            raise BadInput(limit_exceeded("url_bytes", "The URL is too long"))

    def for_page(self, url: str) -> "Job":
        """Return the job for one page.

        A router is asked for thousands in a row, so they share what they have in common.
        """
        job = replace(self, page=url)
        for name in ("site", "rules", "account", "element_tables", "asset_tables", "captures"):
            vars(job)[name] = getattr(self, name)
        return job

    @property
    def first_url(self) -> str:
        return self.page or self.url

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        if self.recipe is None:
            return self.table.select(self.options.columns)
        names = None if self.has_open_columns else self.options.columns
        return Table(self.table.name, self.recipe.columns).select(names)

    @property
    def has_open_columns(self) -> bool:
        """Tell whether the user's code may add columns, which are then known only at the end."""
        return bool(self.options.process or (self.pipelines and self.table in (PAGE, DOCUMENTS)))

    @cached_property
    def recipe(self) -> "DocumentSpec | None":
        """Return how pages become documents, or None if they do not."""
        if self.table is not DOCUMENTS:
            return None
        from marshal_crawl.model.documents import read_recipe

        return read_recipe(self.options)

    @cached_property
    def site(self) -> Site:
        return Site(without_route(self.url), self.options.domains)

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.options)

    @property
    def is_selective(self) -> bool:
        """Tell whether a page that is fetched may leave no body."""
        return self.rules.selects_pages or self.table is DOCUMENTS

    @cached_property
    def account(self) -> str | None:
        return account_of(self.options)

    @cached_property
    def sign_in_address(self) -> str | None:
        """Return the sign-in page's address, to which no link is followed, or None."""
        login = self.options.login
        address = address_of(login_url(self.url, login)) if login else None
        return None if address == address_of(self.site.start_url) else address

    @cached_property
    def follows_links(self) -> bool:
        if self.page is not None:
            return False
        return self.table in (PAGE, DOCUMENTS) or bool(
            self.options.tables or self.options.given_depth
        )

    @cached_property
    def max_depth(self) -> int:
        return (self.options.given_depth or DEFAULT_DEPTH) if self.follows_links else 1

    @cached_property
    def element_tables(self) -> tuple[Table, ...]:
        """Return the tables whose elements are stored. Page and Page-Header always are."""
        names = (self.table.name, *self.options.tables)
        return tuple(table for table in ELEMENT_TABLES if table.name in names)

    @cached_property
    def asset_tables(self) -> tuple[Table, ...]:
        """Return the tables whose assets are fetched."""
        asks_for_asset = any(column.source is Source.ASSET for column in self.columns)
        return tuple(
            table
            for table in self.element_tables
            if table.has_assets and (asks_for_asset or table.name in self.options.tables)
        )

    @cached_property
    def captures(self) -> tuple[str, ...]:
        return tuple(sorted(each.name for each in self.columns if each.source is Source.CAPTURE))

    @property
    def needs_browser(self) -> bool:
        return bool(self.captures) or self.options.javascript

    @cached_property
    def description(self) -> dict[str, Any]:
        """Return all that affects the rows, and no secret."""
        options = self.options
        return {
            "url": self.first_url,
            "maxDepth": self.max_depth,
            "follows": self.follows_links,
            "tables": [table.name for table in self.element_tables],
            "assets": [table.name for table in self.asset_tables],
            "captures": self.captures,
            "account": self.account,
            "login": bool(options.login) or "",
            "spider": self.spider,
            "pipelines": self.pipelines or None,
            "recipe": self.recipe and self.recipe.version,
            "header": fingerprint(options.headers) if options.headers else None,
            **{s.name: getattr(options, name) for name, s in SPECS.items() if s.affects_rows},
        }

    @cached_property
    def identity(self) -> str:
        """Return a name that is equal for the same harvest.

        Defaults are left out, so a new option changes none.
        """
        defaults = {spec.name: getattr(Options, name) for name, spec in SPECS.items()}
        given = {k: v for k, v in self.description.items() if v != defaults.get(k)}
        if self.recipe is None:  # They change documents, but no page's row.
            given = {k: v for k, v in given.items() if k not in ("ignore", "ignore_text")}
        return hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:32]


def read_job(
    table: Table,
    arguments: Iterable[Pair],
    defaults: Iterable[Pair] | None = None,
    remote: bool = False,
) -> Job:
    """Make a job from options, among which is `url` or a whole `connection` string."""
    defaults = user_options() if defaults is None else defaults
    connection: list[Pair] = []
    overrides: list[Pair] = []
    for name, value in arguments:
        if fold(name) not in ("url", "connection"):
            overrides.append((name, value))
        elif connection:
            raise BadInput("Give one url or one connection string, not several.")
        elif fold(name) == "connection" or _holds_options(value):
            connection = split_connection(value)
        else:
            connection = [("url", value)]
    typed_url = connection[0][1] if connection else ""
    start = parse_typed(typed_url if remote else with_plain_variables(typed_url))
    if remote and has_secrets(start.url):
        raise BadInput("A request cannot read the server's environment for its URL.")
    userinfo = [pair for pair in zip(("username", "password"), start[1:], strict=True) if pair[1]]
    options = read_options(userinfo, connection[1:], overrides, remote=remote, defaults=defaults)
    job = Job(table, start.url, options)
    # Only the browser can show a route.
    return replace(job, url=typed_address(start.url, typed_url)) if job.needs_browser else job


def stored_job(url: str, description: dict[str, Any]) -> Job:
    """Return a Page job that publishes as the described one did. It is not for fetching."""
    given = {name: description[s.name] for name, s in SPECS.items() if s.name in description}
    job = Job(PAGE, url, Options(**{k: v for k, v in given.items() if SPECS[k].affects_rows}))
    vars(job).update(
        account=description["account"],
        follows_links=description["follows"],
        element_tables=tuple(t for t in ELEMENT_TABLES if t.name in description["tables"]),
    )
    return job


def _holds_options(url: str) -> bool:
    return any(is_option(part.partition("=")[0]) for part in url.split(";")[1:])
