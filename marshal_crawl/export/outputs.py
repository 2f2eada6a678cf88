"""Open what `-o` names, as an output that takes rows."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from marshal_crawl.errors import BadInput, needing_extra
from marshal_crawl.export import formats
from marshal_crawl.export.formats import MakeFormat
from marshal_crawl.export.large_cells import with_large_cells
from marshal_crawl.export.whole_file import WholeFile, writing
from marshal_crawl.model.outcome import Outcome
from marshal_crawl.model.tables import Column, Row


class Output(ABC):
    """Takes rows. Leaving the `with` block before `commit` keeps what was there before."""

    path: Path | None = None

    @abstractmethod
    def write(self, rows: Iterable[Row]) -> None: ...

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def discard(self) -> None: ...

    def commit_for(self, outcome: Outcome) -> None:
        """Put the rows in place, if a run that ended so may."""
        if outcome.may_write(self.path):
            self.commit()

    async def sink(self, rows: Iterable[Row]) -> None:
        self.write(rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()


class FileOutput(Output):
    def __init__(self, path: Path, make_format: MakeFormat, columns: Sequence[Column]) -> None:
        self.path = self._path = path
        self._file = WholeFile(path)
        self._format = with_large_cells(make_format, self._file.stream, columns)

    def write(self, rows: Iterable[Row]) -> None:
        with writing(self._path):
            self._format.write(rows)

    def commit(self) -> None:
        with writing(self._path):
            self._format.finish()
        self._file.commit()

    def discard(self) -> None:
        self._file.discard()


class StandardOutput(Output):
    def __init__(self, columns: Sequence[Column] = ()) -> None:
        self._columns = columns

    def write(self, rows: Iterable[Row]) -> None:
        with writing("to standard output"):
            with_large_cells(formats.JsonLines, sys.stdout.buffer, self._columns).write(rows)
            sys.stdout.buffer.flush()

    def commit(self) -> None:
        pass

    def discard(self) -> None:
        pass


def is_folder(target: str) -> bool:
    return target.endswith(("/", os.sep)) or Path(target).is_dir()


def is_archive(target: str) -> bool:
    return target.lower().endswith((".warc", ".warc.gz"))


def open_output(target: str, columns: Sequence[Column]) -> Output:
    if target == "-":
        return StandardOutput(columns)
    if is_folder(target):
        raise BadInput(f"{target} is a folder. Only `export` and `documents` write files into one.")
    path = Path(target).expanduser()
    return FileOutput(path, format_for(path), columns)


def check_target(target: str) -> str:
    """Refuse now a name that `open_output` would refuse, with no file touched."""
    if target != "-":
        format_for(Path(target))
    return target


def format_for(path: Path) -> MakeFormat:
    if is_archive(path.name):
        raise BadInput(f"Only `export Page` writes an archive such as {path.name}.")
    match path.suffix.lower():
        case ".jsonl" | ".jl" | ".ndjson":
            return formats.JsonLines
        case ".json":
            return formats.Json
        case ".csv":
            return formats.Csv
        case ".xml":
            return formats.Xml
        case ".xlsx":
            from marshal_crawl.export.xlsx import Xlsx

            return Xlsx
        case ".parquet":
            with needing_extra("parquet"):
                from marshal_crawl.export.parquet import Parquet
            return Parquet
    raise BadInput(
        f"The name {path.name} does not tell the format: "
        "end it in .jsonl, .json, .csv, .xlsx, .xml or .parquet."
    )
