"""A query for one of the seven tables, as it was understood."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from marshal_crawl.model.job import Job, read_job
from marshal_crawl.model.limits import KB, limits, past
from marshal_crawl.model.protocol import Code, RouterError
from marshal_crawl.model.tables import Column, Row, Table
from marshal_crawl.model.urls import parse_typed
from marshal_crawl.router.conditions import matching, read_conditions
from marshal_crawl.router.request import Request, bad_request, refused_as

_LONGEST_CONNECTION = 64 * KB
_parse_typed = lru_cache(maxsize=64)(parse_typed)


@dataclass(frozen=True)
class Query:
    # Its columns are those asked for, and then those that only the conditions need.
    job: Job
    columns: tuple[Column, ...]
    conditions: dict[Column, Any]
    limit: int | None

    def filter(self, rows: Iterable[Row]) -> Iterable[Row | None]:
        return matching(rows, self.conditions, self.columns) if self.conditions else rows


def read_query(request: Request) -> Query:
    table = request.table()
    names = request.names("columns")
    with refused_as(Code.UNKNOWN_COLUMN):
        asked = _select(table, names) if names else None
    conditions = read_conditions(table, request.mapping("where"))
    connection = request.required_text("connection")
    with refused_as(Code.BAD_CONNECTION):
        if len(connection) > _LONGEST_CONNECTION:
            message = f"A connection string has at most {_LONGEST_CONNECTION:,} characters."
            raise RouterError(Code.BAD_CONNECTION, message)
        job = _read_job(table, connection, asked)
    columns = job.columns
    if table.columns[0] in conditions:
        job = job.for_page(_page_of(job, conditions.pop(table.columns[0])))
    if conditions:
        needed = tuple(column.name for column in (*columns, *conditions))
        job = replace(job, options=replace(job.options, columns=needed))
    return Query(job, columns, conditions, request.whole("limit"))


def _select(table: Table, names: tuple[str, ...]) -> str:
    # More names than columns can only be repeats, and a megabyte of them takes seconds to match.
    if len(names) > 4 * len(table.columns):
        raise bad_request(f"columns has far more names than {table.name} has columns.")
    return ",".join(column.name for column in table.select(names))


@lru_cache(maxsize=64)
def _read_job(table: Table, connection: str, columns: str | None) -> Job:
    overrides = [("columns", columns)] if columns else []
    return read_job(table, [("connection", connection), *overrides], remote=True)


def _page_of(job: Job, text: str | None) -> str:
    if text is None:
        raise bad_request("where.Url must be the URL of a page.")
    if len(text) > limits().url_bytes:
        raise bad_request(past("url_bytes", "where.Url is too long") + ".")
    url = _parse_typed(text).url
    if not job.site.includes(url):
        raise RouterError(Code.OFF_SITE, f"where.Url is not on the site {job.site.name}.")
    return url
