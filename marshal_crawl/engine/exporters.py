"""Scrapy's text formats, with the same values as `marshal-crawl export` writes."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from scrapy import exporters
from scrapy.crawler import Crawler

from marshal_crawl.engine.spider import RowSpider
from marshal_crawl.export.formats import csv_cell, json_cell, json_line, xml_cell


class Json(exporters.JsonItemExporter):
    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self.serialize_field(field, name, each) for each in value]
        return json_cell(value) if isinstance(value, bytes) else value


class JsonLines(exporters.JsonLinesItemExporter):
    serialize_field = Json.serialize_field

    def export_item(self, item: Any) -> None:
        if self.encoding == "utf-8" and self.fields_to_export is None and isinstance(item, dict):
            self.file.write(json_line(item))
        else:
            super().export_item(item)


class Csv(exporters.CsvItemExporter):
    """It has a heading even with no rows, and no second one when it is appended to."""

    _spider: RowSpider
    _earlier_heading: list[str] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler, file: Any, **options: Any) -> Self:
        exporter = cls(file, **options)
        assert isinstance(crawler.spider, RowSpider)
        exporter._spider = crawler.spider
        path = getattr(file, "name", None)
        if isinstance(path, str) and Path(path).is_file() and file.tell():
            file.flush()
            with Path(path).open(encoding=exporter.encoding, errors="replace") as earlier:
                exporter._earlier_heading = next(csv.reader(earlier, **exporter._kwargs), None)
        return exporter

    def finish_exporting(self) -> None:
        if self._headers_not_written and (names := self._spider.column_names):
            self._write_headers_and_set_fields_to_export(dict.fromkeys(names))
        super().finish_exporting()

    def _write_headers_and_set_fields_to_export(self, item: Any) -> None:
        fields = self.fields_to_export or item
        names = fields.values() if self.fields_to_export and isinstance(fields, Mapping) else fields
        if list(names) == self._earlier_heading:
            self.fields_to_export = self.fields_to_export or list(item)
        else:
            super()._write_headers_and_set_fields_to_export(item)

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return csv_cell(value)


class Xml(exporters.XmlItemExporter):
    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return xml_cell(value)
