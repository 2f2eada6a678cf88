"""Scrapy's text formats, with the same values as `marshal-crawl export` writes."""

from collections.abc import Mapping
from typing import Any

from scrapy import exporters

from marshal_crawl.export.cells import csv_cell, json_cell, json_line, xml_cell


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
    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return csv_cell(value)


class Xml(exporters.XmlItemExporter):
    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return xml_cell(value)
