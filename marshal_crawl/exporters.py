"""Offer the writers of `marshal-crawl export` to Scrapy's feeds."""

import csv
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Self

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler
from scrapy.exporters import BaseItemExporter

from marshal_crawl.errors import OutputError
from marshal_crawl.export import formats
from marshal_crawl.export.outputs import format_for
from marshal_crawl.model.tables import Column

logger = logging.getLogger(__name__)


class _Exporter(BaseItemExporter):
    """Opens its writer at the first item, whose fields are the columns, or else at the end."""

    # Whether a field that the first item lacks has no place in the file.
    has_heading = False

    def __init__(self, file: IO[bytes], **options: Any) -> None:
        super().__init__(dont_fail=True, **options)
        self.file = file
        self._crawler: Crawler | None = None
        self._names: set[str] = set()
        self._writer: formats.Format | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler, file: IO[bytes], **options: Any) -> Self:
        exporter = cls(file, **options)
        exporter._crawler = crawler
        return exporter

    def export_item(self, item: Any) -> None:
        if self._writer is None:
            self._writer = self._open(self._columns(ItemAdapter(item).field_names()))
        is_plain = type(item) is dict and self.fields_to_export is None
        row = item if is_plain else dict(self.get_serialized_fields(item))
        if self.has_heading and (late := row.keys() - self._names):
            self._names |= late
            logger.warning(
                "The feed has no column for %s, unknown at the first item. Set FEED_EXPORT_FIELDS.",
                ", ".join(sorted(late)),
            )
        self._writer.write([row])

    def finish_exporting(self) -> None:
        (self._writer or self._open(self._columns(None))).finish()

    def _columns(self, fields: Iterable[str] | None) -> list[Column]:
        run = self._crawler and getattr(self._crawler.spider, "spider_run", None)
        known = {column.name: column for column in getattr(run, "columns", ())}
        chosen = self.fields_to_export or fields or known
        names = chosen if chosen is self.fields_to_export and isinstance(chosen, Mapping) else {}
        columns = [replace(known.get(f, Column(f)), name=names.get(f, f)) for f in chosen]
        self._names = {column.name for column in columns}
        return columns

    def _open(self, columns: Sequence[Column]) -> formats.Format:
        raise NotImplementedError

    def _earlier_file(self) -> Path | None:
        """Return the file that is appended to, if it has content."""
        name = getattr(self.file, "name", None)
        if not (isinstance(name, str) and Path(name).is_file() and self.file.tell()):
            return None
        self.file.flush()
        return Path(name)


class JsonLines(_Exporter):
    def _open(self, columns: Sequence[Column]) -> formats.Format:
        return formats.JsonLines(self.file, columns, self.encoding or "ascii")


class Json(_Exporter):
    def _open(self, columns: Sequence[Column]) -> formats.Format:
        return formats.Json(self.file, columns, self.encoding or "ascii", self.indent or 0)


class Xml(_Exporter):
    def _open(self, columns: Sequence[Column]) -> formats.Format:
        return formats.Xml(self.file, columns, self.encoding or "utf-8", **self._kwargs)


class Csv(_Exporter):
    """Writes a heading even with no rows, and no second one when it appends."""

    has_heading = True

    def _open(self, columns: Sequence[Column]) -> formats.Format:
        encoding, dialect = self.encoding or "utf-8", dict(self._kwargs)
        dialect.pop("join_multivalued", None)
        errors = dialect.pop("errors", None) or "strict"
        wants_heading = dialect.pop("include_headers_line", True)
        if path := self._earlier_file():
            with path.open(encoding=encoding, errors="replace") as earlier:
                line = earlier.readline().removeprefix("\ufeff")
            wants_heading &= next(csv.reader([line], **dialect)) != [c.name for c in columns]
        return formats.Csv(
            self.file,
            columns,
            encoding,
            include_headers_line=wants_heading,
            errors=errors,
            **dialect,
        )


class Xlsx(_Exporter):
    has_heading = True
    suffix = ".xlsx"

    def start_exporting(self) -> None:
        if self._earlier_file():
            raise OutputError(f"A {self.suffix} file cannot be appended to. Replace it with -O.")
        self._make = format_for(Path(f"feed{self.suffix}"))

    def _open(self, columns: Sequence[Column]) -> formats.Format:
        return self._make(self.file, columns)


class Parquet(Xlsx):
    suffix = ".parquet"
