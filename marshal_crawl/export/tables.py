"""Export a stored table, as rows or as files, for the command and the crontab's step alike."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from marshal_crawl.errors import BadInput, NotStored, needing_extra
from marshal_crawl.export.documents import open_documents
from marshal_crawl.export.folder import File, FolderOutput
from marshal_crawl.export.listing import (
    LISTED_TABLES,
    RUN_REPORTS,
    require_table,
    table_listing,
    with_nearest_site,
)
from marshal_crawl.export.outputs import Output, is_archive, is_folder, open_output
from marshal_crawl.model.body import Body, LargeCell
from marshal_crawl.model.filenames import split_extension
from marshal_crawl.model.names import split_list
from marshal_crawl.model.signatures import extension_of
from marshal_crawl.model.site import typed_site
from marshal_crawl.model.tables import (
    CAPTURE_TIMES,
    DOCUMENTS,
    IMAGE,
    PAGE,
    Column,
    Row,
    Source,
    Table,
    Type,
    table_named,
)
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.rows import read_rows, with_added_columns
from marshal_crawl.store.pages.runs import get_run, newest_run_of_each_site
from marshal_crawl.store.pages.selection import Selection

_SIGNATURE_BYTES = 16
_ASSET_FETCHED_AT = Column("FetchedAt", Type.TIME, Source.ASSET)


def file_columns(table: Table, columns: tuple[Column, ...]) -> list[Column]:
    chosen = [column for column in columns if _holds_files(table, column)]
    if not chosen:
        names = [column.name for column in table.columns if _holds_files(table, column)]
        advice = f"Choose {' or '.join(names)}." if names else f"{table.name} has none."
        raise BadInput(f"A folder takes a column that holds files. {advice}")
    return chosen


def read_files(db: Database, selection: Selection) -> Iterator[Row]:
    table = selection.table
    contents = file_columns(table, selection.columns)
    url = table.column("Url" if table is PAGE else "AbsoluteUrl")
    name = table.column("SuggestedName" if table in (PAGE, IMAGE) else "Name")
    fetched_at = PAGE.column("FetchedAt") if table is PAGE else _ASSET_FETCHED_AT
    times = {column: CAPTURE_TIMES.get(column, fetched_at) for column in contents}
    status = table.column("StatusCode")
    # Many pages share an asset, which is one file.
    written: set[int] = set()
    columns = tuple(dict.fromkeys([url, name, status, *contents, *times.values()]))
    for row in read_rows(db, replace(selection, columns=columns, raw_content=True)):
        for column, time in times.items():
            data = row[column.name]
            if data is None:
                continue
            if table is not PAGE:
                # The page that says an image is missing is not that image.
                if (row[status.name] or 0) >= 300:
                    continue
                if (identity := hash((row[url.name], row[time.name]))) in written:
                    continue
                written.add(identity)
            file_name = row[name.name]
            body = data.body if isinstance(data, LargeCell) else Body(data)
            if column.source is Source.CAPTURE:
                file_name = split_extension(file_name)[0] + extension_of(
                    body.head(_SIGNATURE_BYTES)
                )
            yield File(row[url.name], file_name, row[time.name], body)._asdict()


def _holds_files(table: Table, column: Column) -> bool:
    return column.type is Type.BYTES or (table is PAGE and column.name == "Content")


def select(table: str, site: str | None, run_id: int | None, columns: str | None) -> Selection:
    """Return the selection that a user typed."""
    chosen = table_named(table, LISTED_TABLES)
    names = split_list(columns or "") or None
    # Which columns documents have, only the store can tell.
    wanted = tuple(map(Column, names or ())) if chosen is DOCUMENTS else chosen.select(names)
    return Selection(chosen, wanted, run_id, typed_site(site) if site else None)


def export_table(db: Database, selection: Selection, target: str) -> int:
    """Write a table to a file or folder, and return the number of rows or files."""
    selection = replace(selection, large_cells=True)
    if selection.table is DOCUMENTS:
        listing = table_listing(db, selection)
        assert listing.selection and listing.selection.run_id is not None
        columns, run = listing.table.columns, get_run(db, listing.selection.run_id)
        rows = listing.rows(columns)
        return write_all(open_documents(target, columns, run.description), rows)
    if is_folder(target):
        file_columns(selection.table, selection.columns)
        require_table(db, selection)
        return write_all(FolderOutput(Path(target).expanduser()), read_files(db, selection))
    if is_archive(target):
        return _export_archive(db, selection, target)
    selection = with_added_columns(db, selection)
    rows = stored_rows(db, selection)
    return write_all(open_output(target, selection.columns), rows)


def written(count: int, target: str) -> str:
    unit = "file" if is_folder(target) else "response" if is_archive(target) else "row"
    return f"Wrote {count:,} {unit}{'' if count == 1 else 's'} to {target}."


def stored_rows(db: Database, selection: Selection) -> Iterator[Row]:
    """Return the rows. Raises at once if they were never stored."""
    parts = [selection]
    if selection.table in RUN_REPORTS and selection.run_id is None:
        parts = [replace(selection, run_id=run_id) for run_id in _newest_runs(db, selection)]
    return chain(*(table_listing(db, each).rows(selection.columns) for each in parts))


def write_all(output: Output, rows: Iterable[Row]) -> int:
    count = 0

    def counted() -> Iterator[Row]:
        nonlocal count
        for row in rows:
            count += 1
            yield row

    with output:
        output.write(counted())
        output.commit()
    return count


def _export_archive(db: Database, selection: Selection, target: str) -> int:
    if selection.table is not PAGE:
        raise BadInput("An archive holds whole pages with their assets. Export Page to make one.")
    with needing_extra("warc"):
        from marshal_crawl.export.warc import export_warc
    require_table(db, selection)
    return export_warc(db, selection, Path(target).expanduser())


def _newest_runs(db: Database, selection: Selection) -> list[int]:
    """Return the newest run of the site, or of each."""
    chosen = [run.id for run in newest_run_of_each_site(db) if selection.site in (None, run.site)]
    if not chosen:
        error = NotStored(f"{db.name} has no run of {selection.site or 'any site'}.")
        raise with_nearest_site(db, selection, error)
    return chosen
