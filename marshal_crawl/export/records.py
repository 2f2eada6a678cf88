"""Write a theme's records to a file, or as result files to a folder."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from marshal_crawl.errors import BadInput
from marshal_crawl.export.listing import require_fitted
from marshal_crawl.export.outputs import is_folder, open_output
from marshal_crawl.export.result_xml import file_path, result_name, result_xml
from marshal_crawl.export.tables import write_all
from marshal_crawl.export.whole_file import writing
from marshal_crawl.model.body import Body
from marshal_crawl.model.names import split_list
from marshal_crawl.model.tables import Column, Row, Table
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.clues import first_clue
from marshal_crawl.store.themes.records import file_body, records_in_order
from marshal_crawl.store.themes.result_pages import ResultPage, read_result_pages
from marshal_crawl.store.themes.themes import stored_theme


def export_theme(
    db: Database, theme: str, target: str, columns: str | None = None, *, in_a_round: bool = False
) -> int:
    """Write the records in force, and return how many records or result files that made."""
    table = stored_theme(db, theme).table
    # A round gets this far with no clues only if its lists are rightly empty.
    if not in_a_round or first_clue(db, theme):
        require_fitted(db, theme)
    if is_folder(target):
        if columns:
            raise BadInput("Result files hold every field. Leave out the columns.")
        return _write_result_files(db, theme, Path(target).expanduser())
    return write_records(table.columns, records_in_order(db, theme), target, columns)


def write_records(
    given: Sequence[Column], rows: Iterable[Row], target: str, columns: str | None = None
) -> int:
    """Write rows to a file, with all their columns or those named. Return their count."""
    if is_folder(target):
        raise BadInput("Result files hold one theme's records. Write the details to a file.")
    chosen = Table("the records", tuple(given)).select(split_list(columns or "") or None)
    narrowed = ({each.name: row[each.name] for each in chosen} for row in rows)
    return write_all(open_output(target, chosen), narrowed)


def _write_result_files(db: Database, theme: str, folder: Path) -> int:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    count = 0
    for page in read_result_pages(db, theme):
        for file in _files(page):
            _replace(folder / file_path(file), file_body(db, file))
        _replace(folder / result_name(page), Body(result_xml(page)))
        count += 1
    return count


def _files(page: ResultPage) -> list[dict[str, str]]:
    values = [value for item in page.items for value in item.fields.values()]
    singles = (one for value in values for one in (value if isinstance(value, list) else [value]))
    return [one for one in singles if isinstance(one, dict)]


def _replace(path: Path, body: Body) -> None:
    """Write a file whole. An unchanged one keeps its time, for programs that watch the folder."""
    with writing(path):
        if path.is_file() and path.stat().st_size == body.size:
            with path.open("rb") as old:
                if all(old.read(len(chunk)) == chunk for chunk in body.chunks()):
                    return
        path.parent.mkdir(exist_ok=True)
        part = path.with_name(f".{path.name}.{os.getpid()}.part")
        with part.open("wb") as new:
            new.writelines(body.chunks())
        part.replace(path)
