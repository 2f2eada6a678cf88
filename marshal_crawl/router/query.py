"""Read a query for one of the seven tables, with its `where`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from marshal_crawl.export.filter import Filter, equal_to
from marshal_crawl.model import option_values
from marshal_crawl.model.job import Job, read_job
from marshal_crawl.model.limits import KB, limit_exceeded, limits
from marshal_crawl.model.routes import typed_address
from marshal_crawl.model.tables import Column, Row, Table, Type
from marshal_crawl.model.urls import parse_typed
from marshal_crawl.router.protocol import Code, RouterError
from marshal_crawl.router.request import Request, bad_request, refused_as

_READERS: dict[Type, Callable[[str], Any]] = {
    Type.INTEGER: int,
    Type.NUMBER: float,
    Type.BOOLEAN: option_values.boolean,
}
_KINDS = {Type.INTEGER: (int, float), Type.NUMBER: (int, float), Type.BOOLEAN: (bool,)}
_LONGEST_CONNECTION = 64 * KB
_parse_typed = lru_cache(maxsize=64)(parse_typed)


def read_conditions(table: Table, where: dict[str, Any]) -> dict[Column, Any]:
    conditions: dict[Column, Any] = {}
    for name, value in where.items():
        with refused_as(Code.UNKNOWN_COLUMN):
            column = table.column(name)
        if column in conditions:
            raise bad_request(f"where names {column.name} twice.")
        conditions[column] = _value(column, value)
    return conditions


def _value(column: Column, value: Any) -> Any:
    if value is None or type(value) in _KINDS.get(column.type, ()):
        return value
    if column.type is Type.BYTES:
        raise bad_request(f"where cannot compare the bytes of {column.name}; MD5 stands for them.")
    if isinstance(value, str):
        # Some clients can only send text.
        try:
            return _READERS[column.type](value) if column.type in _READERS else value
        except ValueError:
            pass
    raise bad_request(f"where.{column.name} must be null or of the type {column.type}.")


@dataclass(frozen=True)
class Query:
    # Its columns are those asked for, and then those that only the conditions need.
    job: Job
    columns: tuple[Column, ...]
    where: Filter
    limit: int | None

    def filter(self, rows: Iterable[Row]) -> Iterable[Row | None]:
        """Return the rows as they were asked for, with None for each that `where` refuses."""
        return map(self.where.sifter(self.columns), rows) if self.where else rows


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
    return Query(job, columns, equal_to(conditions), request.whole("limit"))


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
        raise bad_request(limit_exceeded("url_bytes", "where.Url is too long") + ".")
    url = _parse_typed(text).url
    if not job.site.includes(url):
        raise RouterError(Code.OFF_SITE, f"where.Url is not on the site {job.site.name}.")
    return typed_address(url, text) if job.needs_browser else url
