"""Give a run's errors and broken links as tables, for `export` and the web pages."""

from collections.abc import Iterator

from marshal_crawl.model.tables import Column, Row, Table, Type
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages import errors
from marshal_crawl.store.pages.runs import Run

_ANSWER = (Column("StatusCode", Type.INTEGER), Column("Error"))
ERRORS = Table("errors", (Column("Url"), *_ANSWER, Column("ParentUrl")))
BROKEN_LINKS = Table("broken-links", (Column("Url"), Column("Link"), *_ANSWER))
FAULT_TABLES = (ERRORS, BROKEN_LINKS)


def read_faults(
    db: Database, table: Table, run: Run, after: int = -1
) -> Iterator[tuple[int, list[Row]]]:
    """Yield the rank and the rows of each page behind the rank `after`."""
    if table is ERRORS:
        for each in errors.errors_of(db, run, after):
            yield each.rank, [{"Url": each.url, **_answer(each), "ParentUrl": each.parent_url}]
        return
    broken = {each.url: each for each in errors.broken_urls(db, run)}
    for rank, url, links in errors.links_to(db, run, broken, after):
        yield rank, [{"Url": url, "Link": link, **_answer(broken[link])} for link in links]


def _answer(fault: errors.Fault) -> Row:
    return {"StatusCode": fault.status, "Error": fault.error}
