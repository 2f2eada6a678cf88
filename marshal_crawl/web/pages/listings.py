"""Give one shape to all that can be browsed, filtered and downloaded, and decide who may see it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from marshal_crawl.errors import BadInput
from marshal_crawl.export.faults import FAULT_TABLES, read_faults
from marshal_crawl.model.names import unknown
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
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.documents import stored_selection
from marshal_crawl.store.pages.rows import read_pages, skipped_after
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.selection import Selection, require_stored
from marshal_crawl.store.search.uploads import read_uploaded, uploaded_table
from marshal_crawl.store.themes.records import read_records
from marshal_crawl.store.themes.themes import stored_theme
from marshal_crawl.web.pages.render import as_text
from marshal_crawl.web.pages.request import PageRequest

Columns = tuple[Column, ...]
# Rows that share a cursor, such as those of one page. They may have more columns than were asked.
Groups = Iterator[tuple[int, Iterable[Row]]]
_AT_FIRST_SIGHT = {
    "Page": "Url Title StatusCode ContentType Depth FetchedAt",
    "Page-AHref": "Url Position AbsoluteUrl Content",
    "Page-Image": "Url Position AbsoluteUrl Alt StatusCode ContentType",
    "Page-Link": "Url Position AbsoluteUrl Rel StatusCode ContentType",
    "Page-Meta": "Url Position Name Property Content Charset",
    "Page-Script": "Url Position AbsoluteUrl StatusCode ContentType",
}
MATCHES: dict[str, Callable[[str, list[str]], bool]] = {
    "contains": lambda text, cells: any(text in cell for cell in cells),
    "lacks": lambda text, cells: not any(text in cell for cell in cells),
    "is": lambda text, cells: text in cells,
    "is not": lambda text, cells: text not in cells,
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

    def shown(self, asked: PageRequest) -> Columns:
        usual = _AT_FIRST_SIGHT.get(self.table.name, "").split() if self.selection else []
        if usual and self.table is PAGE and self.run is None and not asked.public_only:
            usual.append("Account")
        return self.table.select(asked.all("show") or usual or None)


def listing_for(db: Database, asked: PageRequest) -> Listing:
    if asked.text("theme"):
        theme = asked.theme(db)
        table = stored_theme(db, theme).table
        return Listing(table, lambda _, after: _singly(read_records(db, theme, after)), theme=theme)
    if asked.text("uploaded"):
        sent = asked.theme(db, is_uploaded=True)
        table = uploaded_table(db, sent)
        return Listing(table, lambda _, after: _singly(read_uploaded(db, sent, after)))
    among = (*TABLES, DOCUMENTS, SKIPPED, *FAULT_TABLES)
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


def _of_run(db: Database, table: Table, run: Run, asked: PageRequest) -> Listing:
    selection = Selection(table, (), run.id, url=asked.text("url") or None)
    require_stored(db, selection)
    if table is SKIPPED:
        return Listing(
            table, lambda columns, after: _singly(skipped_after(db, run.id, columns, after)), run
        )
    if table in FAULT_TABLES:
        return Listing(table, lambda _, after: read_faults(db, table, run, after), run)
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


@dataclass(frozen=True)
class Filter:
    # Empty if every row passes.
    columns: Columns
    match: str
    text: str

    @classmethod
    def of(cls, listing: Listing, asked: PageRequest) -> Self:
        """It looks at one column, or else at those shown."""
        match, text = asked.text("match") or "contains", asked.text("text").strip()
        if match not in MATCHES:
            raise unknown("match", match, MATCHES)
        if name := asked.text("column"):
            columns: Columns = (listing.table.column(name),)
        else:
            columns = tuple(each for each in listing.shown(asked) if each.type is not Type.BYTES)
        return cls(columns if text or match.startswith("is") else (), match, text.casefold())

    def needs(self, columns: Columns) -> Columns:
        """What must be read to give these columns."""
        return tuple(dict.fromkeys(columns + self.columns))

    def passes(self, row: Row) -> bool:
        if not self.columns:
            return True
        cells = [as_text(row.get(column.name)).strip().casefold() for column in self.columns]
        return MATCHES[self.match](self.text, cells)
