"""Exporting a stored table, for the command and the crontab's step alike."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from marshal_crawl.errors import BadInput, NotStored, needing_extra
from marshal_crawl.export.files import file_columns, read_files
from marshal_crawl.export.folder import FolderOutput
from marshal_crawl.export.outputs import Output, is_archive, is_folder, open_output
from marshal_crawl.model.names import nearest, split_list
from marshal_crawl.model.site import typed_site
from marshal_crawl.model.tables import DOCUMENTS, PAGE, SKIPPED, TABLES, Column, Row, table_named
from marshal_crawl.store import runs
from marshal_crawl.store.database import Database
from marshal_crawl.store.documents import stored_selection
from marshal_crawl.store.rows import read_rows
from marshal_crawl.store.selection import Selection, require_stored
from marshal_crawl.store.skipped import read_skipped


def select(table: str, site: str | None, run_id: int | None, columns: str | None) -> Selection:
    """A selection from what a user typed."""
    chosen = table_named(table, (*TABLES, DOCUMENTS, SKIPPED))
    names = split_list(columns or "") or None
    # Which columns documents have, only the store can tell.
    wanted = tuple(map(Column, names or ())) if chosen is DOCUMENTS else chosen.select(names)
    return Selection(chosen, wanted, run_id, typed_site(site) if site else None)


def export_table(db: Database, selection: Selection, target: str) -> int:
    """Returns how many rows or files were written."""
    if selection.site and selection.run_id is None:
        _require_site(db, selection.site)
    if selection.table is DOCUMENTS:
        selection = stored_selection(db, selection)
        return write_all(open_output(target, selection.columns), stored_rows(db, selection))
    if is_folder(target):
        file_columns(selection.table, selection.columns)
        require_stored(db, selection)
        return write_all(FolderOutput(Path(target).expanduser()), read_files(db, selection))
    if is_archive(target):
        return _export_archive(db, selection, target)
    rows = stored_rows(db, selection)
    return write_all(open_output(target, selection.columns), rows)


def written(count: int, target: str) -> str:
    unit = "file" if is_folder(target) else "response" if is_archive(target) else "row"
    return f"Wrote {count:,} {unit}{'' if count == 1 else 's'} to {target}."


def stored_rows(db: Database, selection: Selection) -> Iterator[Row]:
    if selection.table is SKIPPED:
        return _skipped_rows(db, selection)
    require_stored(db, selection)
    return read_rows(db, selection)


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


def _require_site(db: Database, site: str) -> None:
    """A forgotten port or a typo is easier to see beside the site that was meant."""
    try:
        require_stored(db, Selection(PAGE, (), site=site))
    except NotStored as error:
        guess = nearest(site, (run.site for run in runs.newest_run_of_each_site(db)))
        if guess not in (None, site):
            raise NotStored(f"{error} Did you mean {guess}?") from None


def _export_archive(db: Database, selection: Selection, target: str) -> int:
    if selection.table is not PAGE:
        raise BadInput("An archive holds whole pages with their assets. Export Page to make one.")
    with needing_extra("warc"):
        from marshal_crawl.export.warc import export_warc
    require_stored(db, selection)
    return export_warc(db, selection, Path(target).expanduser())


def _skipped_rows(db: Database, selection: Selection) -> Iterator[Row]:
    if selection.run_id is not None:
        require_stored(db, selection)
        run_ids = [selection.run_id]
    else:
        newest = runs.newest_run_of_each_site(db)
        run_ids = [run.id for run in newest if selection.site in (None, run.site)]
    if not run_ids:
        raise NotStored(f"{db.name} has no run of {selection.site or 'any site'}.")
    return (row for run_id in run_ids for row in read_skipped(db, run_id, selection.columns))
