"""Read which rows, columns and filter an address asks for, and decide who may see them."""

from dataclasses import replace

from marshal_crawl.errors import BadInput
from marshal_crawl.export.filter import Filter, showing
from marshal_crawl.export.listing import (
    LISTED_TABLES,
    Columns,
    Listing,
    table_listing,
    theme_listing,
    uploaded_listing,
)
from marshal_crawl.model.site import typed_site
from marshal_crawl.model.tables import CAPTURE_TIMES, DOCUMENTS, PAGE, TABLES, Type, table_named
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.rows import with_added_columns
from marshal_crawl.store.pages.selection import Selection, require_stored
from marshal_crawl.web.pages.request import PageRequest

# The parameters that choose a listing.
SCOPE = ("table", "site", "url", "run", "account", "guest", "theme", "uploaded")
_AT_FIRST_SIGHT = {
    "Page": "Url Title StatusCode ContentType Depth FetchedAt",
    "Page-AHref": "Url Position AbsoluteUrl Content",
    "Page-Image": "Url Position AbsoluteUrl Alt StatusCode ContentType",
    "Page-Link": "Url Position AbsoluteUrl Rel StatusCode ContentType",
    "Page-Meta": "Url Position Name Property Content Charset",
    "Page-Script": "Url Position AbsoluteUrl StatusCode ContentType",
}


def listing_for(db: Database, asked: PageRequest) -> Listing:
    if asked.text("theme"):
        return theme_listing(db, asked.theme(db), with_files=False)
    if asked.text("uploaded"):
        return uploaded_listing(db, asked.theme(db, is_uploaded=True))
    return table_listing(db, with_added_columns(db, _selection(db, asked)))


def columns_for(listing: Listing, asked: PageRequest) -> Columns:
    """Return the columns to show. A screenshot or a PDF brings the time of its own version."""
    names, chosen = asked.all("show"), listing.selection
    if chosen and not names:
        names = _AT_FIRST_SIGHT.get(chosen.table.name, "").split()
        if chosen.table is PAGE and chosen.run_id is None and not asked.public_only:
            names.append("Account")
    columns = listing.table.select(names or None)
    times = (CAPTURE_TIMES[each] for each in columns if each in CAPTURE_TIMES)
    return tuple(dict.fromkeys([*columns, *times]))


def filter_for(listing: Listing, asked: PageRequest) -> Filter:
    """Return the filter, which looks at one column or else at those shown."""
    if name := asked.text("column"):
        columns = [listing.table.column(name)]
    else:
        columns = [each for each in columns_for(listing, asked) if each.type is not Type.BYTES]
    return showing(columns, asked.text("match") or "contains", asked.text("text"))


def is_of_pages(listing: Listing) -> bool:
    return listing.selection is not None and listing.selection.table is PAGE


def _selection(db: Database, asked: PageRequest) -> Selection:
    table = table_named(asked.text("table") or PAGE.name, LISTED_TABLES)
    columns = () if table is DOCUMENTS else table.select(None)
    selection = Selection(table, columns, url=asked.text("url") or None)
    if asked.text("run"):
        run = asked.run(db)
        if table is DOCUMENTS and not run.description.get("recipe"):
            raise BadInput(f"Run {run.id} is a harvest of pages, and has no documents.")
        selection = replace(selection, run_id=run.id)
        require_stored(db, selection)
        return selection
    if table not in TABLES:
        raise BadInput(f"The table {table.name} belongs to a run. Choose one under Harvests.")
    return replace(
        selection,
        site=_site(asked.text("site")) or None,
        public_only=asked.public_only or bool(asked.text("guest")),
        account=asked.text("account") or None,
    )


def _site(text: str) -> str:
    """Read a URL or a `www.` twin, as `--site` does. A name stays as it is, with any port."""
    return typed_site(text) if "/" in text else text.strip().lower().removeprefix("www.")
