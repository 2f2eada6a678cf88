"""All that can be browsed and downloaded, in one shape. Who may see a table is decided here."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from marshal_crawl.errors import BadInput
from marshal_crawl.model.site import typed_site
from marshal_crawl.model.tables import (
    DOCUMENTS,
    PAGE,
    SKIPPED,
    TABLES,
    Column,
    Row,
    Table,
    Type,
    table_named,
)
from marshal_crawl.store import faults
from marshal_crawl.store.database import Database
from marshal_crawl.store.documents import stored_selection
from marshal_crawl.store.records import read_records
from marshal_crawl.store.rows import read_pages
from marshal_crawl.store.runs import Run
from marshal_crawl.store.selection import Selection, require_stored
from marshal_crawl.store.skipped import skipped_after
from marshal_crawl.store.themes import stored_theme
from marshal_crawl.store.uploaded_records import read_uploaded, uploaded_table
from marshal_crawl.web.pages.asking import Asked

Columns = tuple[Column, ...]
# Rows that share a cursor, such as those of one page. They may have more columns than were asked.
Groups = Iterator[tuple[int, Iterable[Row]]]

_ANSWER = (Column("StatusCode", Type.INTEGER), Column("Error"))
ERRORS = Table("errors", (Column("Url"), *_ANSWER, Column("ParentUrl")))
BROKEN_LINKS = Table("broken-links", (Column("Url"), Column("Link"), *_ANSWER))
_AT_FIRST_SIGHT = {
    "Page": "Url Title StatusCode ContentType Depth FetchedAt",
    "Page-AHref": "Url Position AbsoluteUrl Content",
    "Page-Image": "Url Position AbsoluteUrl Alt StatusCode ContentType",
    "Page-Link": "Url Position AbsoluteUrl Rel StatusCode ContentType",
    "Page-Meta": "Url Position Name Property Content Charset",
    "Page-Script": "Url Position AbsoluteUrl StatusCode ContentType",
}


@dataclass(frozen=True)
class Listing:
    table: Table
    # These columns, from behind a cursor.
    read: Callable[[Columns, int], Groups]
    run: Run | None = None
    # Set for the seven tables.
    selection: Selection | None = None
    # Set for a theme that was crawled here.
    theme: str | None = None

    @property
    def archive(self) -> Selection | None:
        return self.selection if self.table is PAGE else None

    def shown(self, asked: Asked) -> Columns:
        usual = _AT_FIRST_SIGHT.get(self.table.name, "").split() if self.selection else []
        if usual and self.table is PAGE and self.run is None and not asked.public_only:
            usual.append("Account")
        return self.table.select(asked.all("show") or usual or None)


def listing_for(db: Database, asked: Asked) -> Listing:
    if asked.text("theme"):
        theme = asked.theme(db)
        table = stored_theme(db, theme).table
        return Listing(table, lambda _, after: _singly(read_records(db, theme, after)), theme=theme)
    if asked.text("uploaded"):
        sent = asked.theme(db, is_uploaded=True)
        table = uploaded_table(db, sent)
        return Listing(table, lambda _, after: _singly(read_uploaded(db, sent, after)))
    among = (*TABLES, DOCUMENTS, SKIPPED, ERRORS, BROKEN_LINKS)
    table = table_named(asked.text("table") or PAGE.name, among)
    if asked.text("run"):
        return _of_run(db, table, asked.run(db), asked)
    if table not in TABLES:
        raise BadInput(f"The table {table.name} belongs to a run. Choose one under Harvests.")
    site = _site(asked.text("site")) if asked.text("site") else None
    url = asked.text("url") or None
    return stored(db, Selection(table, (), None, site, url, asked.public_only), None)


def _site(text: str) -> str:
    """A URL or a `www.` twin, as `--site` takes. A name stays as it is, with any port."""
    return typed_site(text) if "/" in text else text.strip().lower().removeprefix("www.")


def _of_run(db: Database, table: Table, run: Run, asked: Asked) -> Listing:
    selection = Selection(table, (), run.id, url=asked.text("url") or None)
    require_stored(db, selection)
    if table is SKIPPED:
        return Listing(
            table, lambda columns, after: _singly(skipped_after(db, run.id, columns, after)), run
        )
    if table is ERRORS:
        return Listing(table, lambda _, after: _errors(db, run, after), run)
    if table is BROKEN_LINKS:
        return Listing(table, lambda _, after: _broken_links(db, run, after), run)
    if table is DOCUMENTS:
        if not run.description.get("recipe"):
            raise BadInput(f"Run {run.id} is a harvest of pages, and has no documents.")
        found = stored_selection(db, selection)
        return replace(stored(db, found, run), table=Table(table.name, found.columns))
    return stored(db, selection, run)


def stored(db: Database, selection: Selection, run: Run | None) -> Listing:
    def read(columns: Columns, after: int) -> Groups:
        return read_pages(db, replace(selection, columns=columns), after)

    return Listing(selection.table, read, run, selection)


def _singly(rows: Iterable[tuple[int, Row]]) -> Groups:
    return ((cursor, (row,)) for cursor, row in rows)


def _errors(db: Database, run: Run, after: int) -> Groups:
    for each in faults.errors_of(db, run, after):
        yield each.rank, [{"Url": each.url, **_answer(each), "ParentUrl": each.parent_url}]


def _broken_links(db: Database, run: Run, after: int) -> Groups:
    broken = {each.url: each for each in faults.broken_urls(db, run)}
    for rank, url, links in faults.links_to(db, run, broken, after):
        yield rank, [{"Url": url, "Link": link, **_answer(broken[link])} for link in links]


def _answer(fault: faults.Fault) -> Row:
    return {"StatusCode": fault.status, "Error": fault.error}
