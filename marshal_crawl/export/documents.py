"""Write a file for each document, and a manifest with its other columns."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson

from marshal_crawl.errors import BadInput
from marshal_crawl.export.folder import FolderOutput
from marshal_crawl.export.outputs import Output, is_folder, open_output
from marshal_crawl.model.body import Body
from marshal_crawl.model.filenames import last_segment, split_extension
from marshal_crawl.model.job import Job
from marshal_crawl.model.tables import Column, Row


def open_for_job(target: str, job: Job, columns: Sequence[Column]) -> Output:
    """Open the output of a harvest, which for documents may be a folder."""
    if job.recipe is None:
        return open_output(target, columns)
    return open_documents(target, columns, job.description)


def open_documents(
    target: str, columns: Sequence[Column], description: Mapping[str, Any]
) -> Output:
    """Open a file or a folder for the documents of a job or run with this description."""
    if not is_folder(target):
        return open_output(target, columns)
    if all(column.name != "Content" for column in columns):
        raise BadInput("A folder takes each document's Content, and these documents have none.")
    is_html, is_markdown = description.get("retrieve_as_html"), description.get("markdown")
    extension = ".html" if is_html else ".md" if is_markdown else ".txt"
    return DocumentFolder(Path(target).expanduser(), columns, extension)


class DocumentFolder(FolderOutput):
    def __init__(self, folder: Path, columns: Sequence[Column], extension: str) -> None:
        others = [column for column in columns if column.name != "Content"]
        self._file_column = "File"
        while any(column.name == self._file_column for column in others):
            self._file_column += "_"
        super().__init__(folder, [Column(self._file_column), *others])
        self.path = folder
        self._extension = extension

    def write(self, rows: Iterable[Row]) -> None:
        self._manifest.write(map(self._save_document, rows))

    def _save_document(self, row: Row) -> Row:
        # A field or a function may have put any value in these columns.
        content, title, url = row["Content"], row.get("Title"), str(row.get("Url") or "")
        data = content.encode() if isinstance(content, str) else orjson.dumps(content)
        stem = str(title or split_extension(last_segment(url))[0])
        name, _ = self._add(stem + self._extension, Body(b"" if content is None else data))
        return {self._file_column: name} | {k: v for k, v in row.items() if k != "Content"}
