import csv
import io
import json
from datetime import UTC, date, datetime
from xml.etree import ElementTree

import openpyxl
import pyarrow.parquet
import pytest

from marshal_crawl import exporters
from marshal_crawl.export import parquet, xlsx
from marshal_crawl.export.outputs import open_output
from marshal_crawl.export.records import export_theme
from marshal_crawl.export.tables import write_all
from marshal_crawl.model.tables import Column, Type
from tests.support.themes import Themes


def written(path, values, kind=Type.TEXT, many=False):
    write_all(open_output(str(path), [Column("v", kind, many=many)]), ({"v": v} for v in values))
    return path


def test_csv_has_a_byte_order_mark_and_plain_numbers(tmp_path):
    values = ["-5", "+1,250.50", "-3%", -5, "-5+A1", "=5", "-"]
    lines = written(tmp_path / "o.csv", values).read_text("utf-8").splitlines()
    assert lines == ["\ufeffv", "-5", '"+1,250.50"', "-3%", "-5", "'-5+A1", "'=5", "'-"]


def test_text_stays_text_in_a_workbook(tmp_path):
    texts = ["=1+1", "{=A1}", "007", "-5", "http://example.org/", "<r><t>a</t></r>", " a\nb "]
    sheet = openpyxl.load_workbook(written(tmp_path / "o.xlsx", texts)).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(t, "s") for t in texts]
    assert sheet.freeze_panes == "A2"


def test_a_workbook_types_only_what_excel_holds_exactly(tmp_path):
    values = ["2025-03-03", "2025-03-03T16:05:00+02:00", "1850-01-01", 1.5, True, 2**53, ["a"]]
    _, *cells = openpyxl.load_workbook(written(tmp_path / "o.xlsx", values, Type.DATE)).active["A"]
    moments = [datetime(2025, 3, 3), datetime(2025, 3, 3, 16, 5)]
    assert [cell.value for cell in cells] == [
        *moments,
        "1850-01-01",
        1.5,
        True,
        str(2**53),
        '["a"]',
    ]
    assert "+02:00" in cells[1].number_format


def test_nothing_is_lost_to_the_limits_of_excel(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(xlsx, "MOST_ROWS", 4)
    long = "😀" * 20_000 + "end"
    book = openpyxl.load_workbook(written(tmp_path / "o.xlsx", ["a", "b", "c", long]))
    assert [row[0] for row in book["Rows"].values] == ["v", "a", "b", "c"]
    assert book["Rows 2"]["A2"].value.endswith("[whole in the sheet Long values]")
    _, *parts = book["Long values"].values
    assert [part[:4] for part in parts] == [("Rows 2", 2, "v", 1), ("Rows 2", 2, "v", 2)]
    assert "".join(part[4] for part in parts) == long
    assert "Too long for an Excel cell" in caplog.text
    assert "take 2 sheets" in caplog.text


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["2025-03-03", None], [date(2025, 3, 3), None]),
        ([["2025-03-03"], []], [[date(2025, 3, 3)], []]),
        (
            ["2025-03-03", "2025-03-03T16:05:00"],
            [datetime(2025, 3, 3), datetime(2025, 3, 3, 16, 5)],
        ),
        (["2025-03-03T16:05:00+02:00"], [datetime(2025, 3, 3, 14, 5, tzinfo=UTC)]),
        (["2025-03-03", "2025-03-03T16:05:00+02:00"], None),
        (["2025-03-03", "soon"], None),
        ([], []),
    ],
)
def test_parquet_takes_the_type_that_holds_every_date(tmp_path, monkeypatch, values, expected):
    monkeypatch.setattr(parquet, "_GROUP_ROWS", 1)
    path = written(tmp_path / "o.parquet", values, Type.DATE, many=[] in values)
    assert pyarrow.parquet.read_table(path)["v"].to_pylist() == (expected or values)


def test_a_themes_date_is_a_date_in_parquet(tmp_path, serve):
    site, themes = serve({"/": "<p>7. Oktober 2025"}), Themes(tmp_path)
    themes.write("it", f'start = ["{site.url()}"]\n[fields]\nday = {{ css = "p", type = "date" }}')
    themes.crawl("it")
    export_theme(themes.db, "it", str(tmp_path / "o.parquet"))
    themes.db.close()
    assert pyarrow.parquet.read_table(tmp_path / "o.parquet")["day"][0].as_py() == date(2025, 10, 7)


def feed(path, exporter, item, **options):
    with path.open("ab") as file:
        writer = exporter(file, **options)
        writer.start_exporting()
        writer.export_item(item)
        writer.finish_exporting()
    return path.read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "shift_jis"])
def test_a_feed_that_is_appended_to_keeps_its_encoding(tmp_path, encoding):
    for _ in range(2):
        table = feed(tmp_path / "o.csv", exporters.Csv, {"名": "日本"}, encoding=encoding)
        lines = feed(tmp_path / "o.jl", exporters.JsonLines, {"名": "é😀"}, encoding=encoding)
    assert table == "名\r\n日本\r\n日本\r\n".encode(encoding)
    assert list(map(json.loads, lines.decode(encoding).splitlines())) == [{"名": "é😀"}] * 2


def test_a_feed_takes_scrapys_options(tmp_path):
    item, fields = {"a": "é日", "b": 2}, {"b": "B", "a": "A"}
    table = feed(tmp_path / "o.csv", exporters.Csv, item, fields_to_export=fields, delimiter=";")
    assert list(csv.reader(io.StringIO(table.decode()), delimiter=";")) == [
        ["B", "A"],
        ["2", "é日"],
    ]
    xml = feed(tmp_path / "o.xml", exporters.Xml, item, encoding="latin1", item_element="row")
    assert ElementTree.fromstring(xml).findtext("row/a") == "é日"
    assert b'\n  "a": "\\u00e9' in feed(tmp_path / "o.json", exporters.Json, item, indent=2)
