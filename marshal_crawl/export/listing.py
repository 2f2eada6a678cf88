"""Give one shape to all stored rows, for `export`, the router and the web pages."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

from marshal_crawl.errors import NotStored
from marshal_crawl.export.filter import NO_FILTER, Filter
from marshal_crawl.model.names import nearest
from marshal_crawl.model.tables import (
    DOCUMENTS,
    PAGE,
    SKIPPED,
    TABLES,
    Column,
    Row,
    Table,
    Type,
)
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages import errors
from marshal_crawl.store.pages.documents import stored_selection
from marshal_crawl.store.pages.rows import START, count_pages, read_pages, read_skipped
from marshal_crawl.store.pages.runs import Run, get_run, newest_run_of_each_site
from marshal_crawl.store.pages.selection import Selection, require_stored
from marshal_crawl.store.search.uploads import count_uploaded, read_uploaded, uploaded_table
from marshal_crawl.store.themes.holds import has_fitted
from marshal_crawl.store.themes.records import count_records, read_records, records_in_order
from marshal_crawl.store.themes.themes import stored_theme

Columns = tuple[Column, ...]
# Rows that share a cursor, such as those of one page. Cursors rise, and are never negative.
Groups = Iterator[tuple[int, Iterable[Row]]]
_ANSWER = (Column("StatusCode", Type.INTEGER), Column("Error"))
ERRORS = Table("errors", (Column("Url"), *_ANSWER, Column("ParentUrl")))
BROKEN_LINKS = Table("broken-links", (Column("Url"), Column("Link"), *_ANSWER))
# These have no latest state.
RUN_REPORTS = (SKIPPED, ERRORS, BROKEN_LINKS)
LISTED_TABLES = (*TABLES, DOCUMENTS, *RUN_REPORTS)


@dataclass(frozen=True)
class Listing:
    # With every column that the rows have.
    table: Table
    # The rows with exactly these columns, from behind a cursor.
    read: Callable[[Columns, int], Groups]
    # Raises NotStored where having no rows would say nothing, as for a table never harvested.
    require_stored: Callable[[], None] = lambda: None
    # Counts the groups without reading them, where the store can.
    count_groups: Callable[[], int | None] = lambda: None
    has_one_row_a_group: bool = True
    # All rows, where a file has them in another order than that of their cursors.
    in_order: Callable[[], Iterator[Row]] | None = None
    # Set for the tables of a harvest.
    selection: Selection | None = None

    def groups(
        self, columns: Columns, wanted: Filter = NO_FILTER, after: int = START
    ) -> Iterator[tuple[int, Iterable[Row | None]]]:
        """Yield the groups behind `after`, with None in place of each row that is not wanted."""
        groups = self.read(wanted.needs(columns), after)
        if not wanted:
            return groups
        sift = wanted.sifter(columns)
        return ((cursor, map(sift, rows)) for cursor, rows in groups)

    def rows(self, columns: Columns, wanted: Filter = NO_FILTER) -> Iterator[Row]:
        """Return the rows as a file has them. Raises at once if they were never stored."""
        self.require_stored()
        rows: Iterable[Row | None]
        if self.in_order:
            rows = map(wanted.sifter(columns), self.in_order())
        else:
            rows = (row for _, some in self.groups(columns, wanted) for row in some)
        return (row for row in rows if row is not None)


def table_listing(db: Database, selection: Selection) -> Listing:
    """List a table of a harvest. One of RUN_REPORTS needs a run."""
    table = selection.table
    if table is DOCUMENTS:
        selection = stored_selection(db, selection)
    require = partial(require_table, db, selection)
    if table in RUN_REPORTS:
        assert selection.run_id is not None
        report = _report(db, table, get_run(db, selection.run_id), selection.url)
        return replace(report, require_stored=require, selection=selection)
    # Documents have the columns of their run, and a pipeline may add some to Page.
    given = () if table is DOCUMENTS else table.columns
    return Listing(
        Table(table.name, tuple(dict.fromkeys(given + selection.columns))),
        lambda columns, after: read_pages(db, replace(selection, columns=columns), after),
        require,
        partial(count_pages, db, selection),
        has_one_row_a_group=table is PAGE,
        selection=selection,
    )


def theme_listing(db: Database, theme: str, *, with_files: bool = True) -> Listing:
    """List a theme's records in force. Without files, `read` gives each one's name and URL."""

    def read(columns: Columns, after: int) -> Groups:
        needs_files = with_files and any(column.type is Type.BYTES for column in columns)
        return _singly(read_records(db, theme, after, with_files=needs_files), columns)

    return Listing(
        stored_theme(db, theme).table,
        read,
        partial(require_fitted, db, theme),
        partial(count_records, db, theme),
        in_order=partial(records_in_order, db, theme),
    )


def uploaded_listing(db: Database, theme: str) -> Listing:
    """List the records that were uploaded to this store's search server."""
    return Listing(
        uploaded_table(db, theme),
        lambda columns, after: _singly(read_uploaded(db, theme, after), columns),
        count_groups=partial(count_uploaded, db, theme),
    )


def require_fitted(db: Database, theme: str) -> None:
    """Refuse a theme that no page has fitted, since having no records then says nothing."""
    if not has_fitted(db, theme):
        raise NotStored(
            f"No page has fitted the theme {theme} yet, so nothing is written. "
            "`marshal-crawl status` shows whether it has clues, and what became of them."
        )


def require_table(db: Database, selection: Selection) -> None:
    """Refuse a table that was never stored. For an unknown site, name the one that may be meant."""
    try:
        require_stored(db, selection)
    except NotStored as error:
        if selection.site is None or selection.run_id is not None:
            raise
        raise with_nearest_site(db, selection, error) from None


def with_nearest_site(db: Database, selection: Selection, error: NotStored) -> NotStored:
    runs = newest_run_of_each_site(db)
    sites = (run.site for run in runs if run.account is None or not selection.public_only)
    guess = selection.site and nearest(selection.site, sites)
    return error if guess in (None, selection.site) else NotStored(f"{error} Did you mean {guess}?")


def _report(db: Database, table: Table, run: Run, link: str | None) -> Listing:
    if table is SKIPPED:
        return Listing(
            table,
            lambda columns, after: _singly(read_skipped(db, run.id, after), columns),
            count_groups=run.outcome.skipped.total,
        )
    if table is ERRORS:
        return Listing(table, lambda columns, after: _singly(_errors(db, run, after), columns))
    broken = cache(lambda: {each.url: each for each in errors.broken_urls(db, run, url=link)})

    def read(columns: Columns, after: int) -> Groups:
        for rank, rows in _broken_links(db, run, broken(), after):
            yield rank, [_narrowed(row, columns) for row in rows]

    return Listing(table, read, has_one_row_a_group=False)


def _errors(db: Database, run: Run, after: int) -> Iterator[tuple[int, Row]]:
    for each in errors.errors_of(db, run, after):
        yield each.rank, {"Url": each.url, **_answer(each), "ParentUrl": each.parent_url}


def _broken_links(
    db: Database, run: Run, broken: dict[str, errors.Fault], after: int
) -> Iterator[tuple[int, list[Row]]]:
    """Yield each page's links to these URLs. One that a sitemap brought has a row for that too."""
    listed = [
        (each.rank, each.parent_url, [each.url])
        for each in broken.values()
        if each.rank > after and not each.is_found_on_a_page
    ]
    linked = (
        page for page in errors.links_to(db, run, broken.values(), after) if page[1] not in broken
    )
    for rank, url, links in heapq.merge(listed, linked):
        yield rank, [{"Url": url, "Link": link, **_answer(broken[link])} for link in links]


def _answer(fault: errors.Fault) -> Row:
    return {"StatusCode": fault.status, "Error": fault.error}


def _singly(rows: Iterable[tuple[int, Row]], columns: Columns) -> Groups:
    return ((cursor, (_narrowed(row, columns),)) for cursor, row in rows)


def _narrowed(row: Row, columns: Columns) -> Row:
    return {column.name: row.get(column.name) for column in columns}
