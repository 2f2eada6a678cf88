"""Which stored bytes a folder export writes, and under what names."""

from collections.abc import Iterator
from dataclasses import replace

from marshal_crawl.errors import BadInput
from marshal_crawl.export.folder import File
from marshal_crawl.model.filenames import split_extension
from marshal_crawl.model.tables import IMAGE, PAGE, Column, Row, Source, Table, Type
from marshal_crawl.store.database import Database
from marshal_crawl.store.rows import read_rows
from marshal_crawl.store.selection import Selection

CAPTURE_EXTENSIONS = {
    b"\x89P": ".png",
    b"\xff\xd8": ".jpg",
    b"GI": ".gif",
    b"BM": ".bmp",
    b"II": ".tif",
    b"MM": ".tif",
    b"%P": ".pdf",
}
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
    time = PAGE.column("FetchedAt") if table is PAGE else _ASSET_FETCHED_AT
    status = table.column("StatusCode")
    # Many pages share an asset, which is one file.
    written: set[int] = set()
    wanted = replace(selection, columns=(url, name, time, status, *contents), raw_content=True)
    for row in read_rows(db, wanted):
        for column in contents:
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
            if column.source is Source.CAPTURE:
                file_name = split_extension(file_name)[0] + CAPTURE_EXTENSIONS[data[:2]]
            yield File(row[url.name], file_name, row[time.name], data)._asdict()


def _holds_files(table: Table, column: Column) -> bool:
    return column.type is Type.BYTES or (table is PAGE and column.name == "Content")
