import csv
import hashlib
import json
from datetime import datetime
from xml.etree import ElementTree

import openpyxl
import pyarrow.parquet
import pytest

from tests.support.site import Reply, html

TITLE = '=1+1 "é" <&> \x01'
BINARY = b"\x00\xff"


@pytest.fixture
def site(serve):
    def attachment(name):
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
        return Reply(BINARY, headers=headers, type="application/octet-stream")

    routes = {
        "/up": attachment("..%2F..%2Fescape.bin"),
        "/again": attachment("ESCAPE.bin"),
        "/..%2F..%5Cout": Reply(BINARY, type="image/png"),
        "/nul.txt": Reply("text", type="text/plain"),
        "/titled": html("../../C:\\title?"),
        "/manifest.csv": Reply("a,b", type="text/csv"),
    }
    return serve({"/": html(TITLE.replace("<", "&lt;"), *routes, body="<img src=/up>")} | routes)


def check_text_formats(folder):
    assert json.loads((folder / "o.json").read_text())[0]["Title"] == TITLE
    assert json.loads((folder / "o.jsonl").read_text().split("\n")[1])["Content"] == "AP8="
    with (folder / "o.csv").open(newline="", encoding="utf-8-sig") as file:
        first, second, *_ = csv.DictReader(file)
    assert (first["Title"], first["Error"], second["ContentIsBase64"]) == ("'" + TITLE, "", "true")
    heading, cells, *_ = openpyxl.load_workbook(folder / "o.xlsx").active.values
    row = dict(zip(heading, cells, strict=True))
    assert (row["Title"][:10], row["StatusCode"], type(row["FetchedAt"])) == (
        TITLE[:10],
        200,
        datetime,
    )
    item = ElementTree.parse(folder / "o.xml").find("item")
    assert (item.findtext("Title"), item.findtext("Error")) == (TITLE.replace("\x01", "\ufffd"), "")


def test_export_formats(site, product):
    product.run("harvest", site.url(), "--tables", "all", "-o", "o.csv")
    for suffix in ("json", "jsonl", "xlsx", "xml", "parquet"):
        product.run("export", "page", "-o", f"o.{suffix}")
    check_text_formats(product.folder)
    page = pyarrow.parquet.read_table(product.folder / "o.parquet").to_pylist()[0]
    assert (page["Title"], page["StatusCode"], page["FetchedAt"].utcoffset().seconds) == (
        TITLE,
        200,
        0,
    )
    product.run("export", "page-image", "-o", "images.parquet")
    assert (
        pyarrow.parquet.read_table(product.folder / "images.parquet")["Original"][0].as_py()
        == BINARY
    )


def test_feeds_hold_the_same_values(site, product):
    suffixes = ("json", "jsonl", "csv", "xlsx", "xml", "parquet")
    feeds = [part for suffix in suffixes for part in ("-O", f"o.{suffix}")]
    product.scrapy("page", "-a", f"url={site.url()}", *feeds)
    check_text_formats(product.folder)
    assert pyarrow.parquet.read_table(product.folder / "o.parquet")["StatusCode"][0].as_py() == 200
    refused = product.scrapy("page", "-a", f"url={site.url()}", "-o", "o.xlsx", status=1)
    assert "Replace it with -O" in refused.stderr
    check_text_formats(product.folder)


def test_export_gives_each_link_to_a_broken_url(serve, product):
    site = serve({"/": html("", "/a", "/lost"), "/a": html("", "/lost")})
    product.run("harvest", site.url())
    assert product.export("broken-links", "--columns", "Url,Link,StatusCode") == [
        {"Url": site.url(path), "Link": site.url("/lost"), "StatusCode": 404}
        for path in ("/", "/a")
    ]


def test_a_folder_gets_the_exact_bytes_under_safe_names(site, product):
    product.run("harvest", site.url())
    product.run("export", "Page", "--columns", "Content", "-o", "deep/out/")
    folder = product.folder / "deep" / "out"
    with (folder / "manifest.csv").open(newline="", encoding="utf-8-sig") as file:
        manifest = list(csv.DictReader(file))
    assert [row["File"] for row in manifest] == [
        "1+1 é &.html",
        "escape.bin",
        "ESCAPE (2).bin",
        "out.png",
        "_nul.txt",
        "C title.html",
        "manifest (2).csv",
    ]
    assert len(list((product.folder / "deep").rglob("*"))) == len(manifest) + 2
    assert (folder / "escape.bin").read_bytes() == BINARY
    for row in manifest:
        assert hashlib.sha256((folder / row["File"]).read_bytes()).hexdigest() == row["SHA256"]


def test_export_says_what_is_wrong_and_keeps_the_earlier_file(site, product):
    earlier = product.folder / "o.csv"
    earlier.write_text("earlier")
    assert "no store" in product.run("export", "Page", "-o", "o.csv", status=1).stderr
    product.run("harvest", site.url())
    for arguments, status, message in [
        (("Pgae", "-o", "o.csv"), 2, "Did you mean Page?"),
        (("Page", "--columns", "Titel", "-o", "o.csv"), 2, "Did you mean Title?"),
        (("Page", "-o", "o.txt"), 2, ".jsonl"),
        (("Page", "--columns", "Url", "-o", "out/"), 2, "Choose Content"),
        (("Page-Meta", "-o", "o.csv"), 1, "tables=Page-Meta"),
        (("Page", "--site", "other.test", "-o", "o.csv"), 1, "other.test"),
        (("Page", "--run", "7", "-o", "o.csv"), 1, "no run 7"),
    ]:
        assert message in product.run("export", *arguments, status=status).stderr
    assert earlier.read_text() == "earlier"
