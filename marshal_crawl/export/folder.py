"""Write a column of bytes as files with readable names, and a manifest."""

import hashlib
import os
import shutil
import tempfile
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from marshal_crawl.export import formats
from marshal_crawl.export.outputs import FileOutput, Output
from marshal_crawl.export.whole_file import writing
from marshal_crawl.model.body import Body
from marshal_crawl.model.filenames import safe_name, split_extension
from marshal_crawl.model.tables import Column, Row

MANIFEST = "manifest.csv"
_MANIFEST_COLUMNS = tuple(map(Column, ("Url", "File", "FetchedAt", "SHA256")))


class File(NamedTuple):
    url: str
    name: str
    fetched_at: str | None
    data: Body


class FolderOutput(Output):
    """Takes rows with the fields of `File`. They gather in a hidden folder until `commit`."""

    def __init__(self, folder: Path, columns: Sequence[Column] = _MANIFEST_COLUMNS) -> None:
        self._folder = folder
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            self._staging = Path(tempfile.mkdtemp(prefix=".part-", dir=folder))
        self._manifest = FileOutput(folder / MANIFEST, formats.Csv, columns)
        self._taken = {MANIFEST: 1}

    def write(self, rows: Iterable[Row]) -> None:
        self._manifest.write(self._save(File(**row)) for row in rows)

    def commit(self) -> None:
        with writing(self._folder), os.scandir(self._staging) as files:
            # Renaming replaces a planted link; writing would follow it out of the folder.
            for file in list(files):
                Path(file).replace(self._folder / file.name)
        self._manifest.commit()

    def discard(self) -> None:
        self._manifest.discard()
        shutil.rmtree(self._staging, ignore_errors=True)

    def _save(self, file: File) -> Row:
        name, digest = self._add(file.name, file.data)
        return {"Url": file.url, "File": name, "FetchedAt": file.fetched_at, "SHA256": digest}

    def _add(self, wanted: str, data: Body) -> tuple[str, str]:
        """Write a file, and return the name that it got and its SHA-256."""
        name = self._free_name(wanted)
        digest = hashlib.sha256()
        with writing(self._folder / name), (self._staging / name).open("wb") as saved:
            for chunk in data.chunks():
                saved.write(chunk)
                digest.update(chunk)
        return name, digest.hexdigest()

    def _free_name(self, wanted: str) -> str:
        stem, extension = split_extension(wanted)
        # The manifest could not name a file that starts like a formula.
        name = first = safe_name(stem.lstrip("=+-@＝＋－＠ ."), extension)  # noqa: RUF001
        while _as_compared(name) in self._taken:
            self._taken[_as_compared(first)] += 1
            number = self._taken[_as_compared(first)]
            name = f"{first.removesuffix(extension)} ({number}){extension}"
        self._taken[_as_compared(name)] = 1
        return name


def _as_compared(name: str) -> str:
    """Fold a name as file systems compare it.

    Windows and macOS take names that differ only in case or composition for one.
    """
    return unicodedata.normalize("NFD", name).casefold()
