"""Select stored pages to read: the latest state, or what one run saw."""

from dataclasses import dataclass
from typing import Any

from marshal_crawl.errors import NotStored
from marshal_crawl.model.tables import DOCUMENTS, ELEMENT_TABLES, SKIPPED, Column, Table
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.columns import LATEST_PAGE_JOINS, RUN_PAGE_JOINS, latest_visits
from marshal_crawl.store.pages.expiry import require_kept
from marshal_crawl.store.pages.runs import get_run
from marshal_crawl.store.urls import URL_ID


@dataclass(frozen=True)
class Selection:
    table: Table
    columns: tuple[Column, ...]
    run_id: int | None = None
    site: str | None = None
    url: str | None = None
    # Leaves out of the latest state what was fetched with credentials.
    public_only: bool = False
    # Keeps of the latest state only what this account fetched.
    account: str | None = None
    # Page's Content as the bytes that were downloaded.
    raw_content: bool = False
    # Whether a large body comes as a `LargeCell`, which the outputs of export/ take.
    large_cells: bool = False
    # In a run, gives a page that failed its last good values, and not what the server said.
    keeps_last_good: bool = False

    @property
    def cursor(self) -> str:
        """Return what orders the pages. It is never negative."""
        return "l.id" if self.run_id is None else "w.rank"

    def source(self) -> tuple[str, list[Any]]:
        """Return the FROM and WHERE clauses, and their parameters."""
        given: dict[str, Any]
        if self.run_id is None:
            tables = f"{latest_visits(self.table)} {LATEST_PAGE_JOINS}"
            # With a URL, the index by site must not tempt the planner.
            given = {
                f"l.url_id = {URL_ID}": self.url,
                "l.site = ?" if self.url is None else "l.site || '' = ?": self.site,
                "l.account = ?": self.account,
            }
            conditions = ["l.account = ''" if self.public_only else "1 = 1"]
        else:
            shown = "coalesce(w.stand_in, w.id)" if self.keeps_last_good else "w.id"
            tables = f"""visit w JOIN visit v ON v.id = {shown}
                LEFT JOIN url u ON u.id = w.url_id {RUN_PAGE_JOINS}"""
            given = {
                "w.run_id = ?": self.run_id,
                "w.rank < (SELECT labelled FROM run WHERE id = ?)": self.run_id,
                f"w.url_id = {URL_ID}": self.url,
            }
            conditions = ["w.skip IS NULL"]
        given = {condition: value for condition, value in given.items() if value is not None}
        return f"FROM {tables} WHERE {' AND '.join([*conditions, *given])}", list(given.values())


def require_stored(db: Database, selection: Selection) -> None:
    """Tell a table that was never stored from one that is rightly empty."""
    table = selection.table
    advice = f" Harvest with tables={table.name} to store it." if table in ELEMENT_TABLES else ""
    if selection.run_id is not None:
        run = get_run(db, selection.run_id)
        if selection.site not in (None, run.site):
            raise NotStored(f"Run {run.id} is of {run.site}, not of {selection.site}.")
        require_kept(db, run.id, with_skipped=table is SKIPPED)
        if advice and table.name not in run.description["tables"]:
            raise NotStored(f"Run {run.id} did not store {table.name}.{advice}")
        return
    if table is DOCUMENTS:
        raise NotStored("Documents have no latest state. `export documents` gives those of a run.")
    source, parameters = selection.source()
    if db.scalar(f"SELECT 1 {source} LIMIT 1", parameters) is None:
        subject = selection.url or selection.site or "any site"
        raise NotStored(f"{db.name} has no {table.name} rows of {subject}.{advice}")
