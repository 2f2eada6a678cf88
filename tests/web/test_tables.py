"""Browsing, filtering and downloading, by plain HTTP."""

import gzip
import io
import itertools
import json
import re
import socket
from contextlib import closing
from http.client import HTTPConnection, IncompleteRead

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from warcio.archiveiterator import ArchiveIterator

from marshal_crawl.export.filter import showing
from marshal_crawl.export.listing import Listing
from marshal_crawl.model.tables import Column, Table, Type
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.web.pages.windows import FIRST, ROWS, Count, Place, Rows
from tests.support.site import Reply, html
from tests.support.web import ACCOUNT, PASSWORD, basic
from tests.web.scene import SVG, Scene, own_links

COLUMNS = (Column("n"),)
MOMENT = "2026-03-01T09:30:00+01:00"


def downloaded(scene, **parameters):
    body = scene.get("download", format="jsonl", **parameters).body
    return [json.loads(line) for line in body.splitlines()]


def paths(rows, column="Url"):
    return sorted("/" + row[column].split("/", 3)[3] for row in rows)


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({"text": " MAP THE HARBOUR "}, ["/projects/10"]),
        ({"column": "StatusCode", "match": "is", "text": "404"}, ["/missing", "/old"]),
        ({"column": "Error", "match": "is not"}, ["/dead"]),
        ({"column": "Content", "text": "closed to crawlers"}, ["/about"]),
        ({"column": "ContentType", "match": "lacks", "text": "html"}, ["/dead"]),
        ({"text": "%' OR 1=1 --"}, []),
    ],
)
def test_a_filter_holds_for_the_page_and_its_download(scene, wanted, expected):
    assert paths(downloaded(scene, **wanted)) == expected
    assert scene.get("table", **wanted).body.count(b">Open</a>") == len(expected)


def test_a_mistyped_download_is_refused(scene):
    assert b"Did you mean column?" in scene.get("download", status=400, colum="Title").body
    assert (
        b"no Page rows of nowhere.test"
        in scene.get("download", status=404, site="nowhere.test").body
    )
    assert downloaded(scene, site=scene.site.url("/"))


def listing_of(groups, **more):
    def read(columns, after):
        for cursor, values in groups:
            if cursor > after:
                yield cursor, [dict.fromkeys([c.name for c in columns], each) for each in values]

    return Listing(Table("t", COLUMNS), read, has_one_row_a_group=False, **more)


@settings(max_examples=40)
@given(
    st.dictionaries(st.integers(0, 5000), st.integers(0, 70), max_size=8),
    st.sampled_from(["", "1", "x"]),
    st.sampled_from([0, 60]),
)
def test_windows_give_each_row_once_in_both_directions_however_short_of_time(sizes, text, patience):
    groups = [(at, [f"{at}.{n}" for n in range(size)]) for at, size in sorted(sizes.items())]
    expected = [value for _, values in groups for value in values if text in value]
    rows = Rows(listing_of(groups), COLUMNS, showing(COLUMNS, "contains", text), patience)
    place, forwards, backwards = FIRST, [], []
    while place:
        window = rows.starting_at(place)
        forwards += [row["n"] for _, row in window.rows]
        place = window.next
        assert rows.count(place, len(forwards)) == Count(len(expected))
    place = Place(5001, 0)
    while place:
        window = rows.ending_before(place)
        backwards[:0] = [row["n"] for _, row in window.rows]
        place = window.previous
        assert len(window.rows) == ROWS or not place or not patience
    assert forwards == backwards == expected


def test_a_count_that_would_take_long_says_that_it_is_not_exact():
    def endless():
        return listing_of(((at, "ab") for at in itertools.count()), count_groups=lambda: 1234e9)

    assert Rows(endless(), COLUMNS).count(FIRST, 0) == Count(2_500_000_000_000, "about")
    assert Rows(endless(), COLUMNS, showing(COLUMNS, "is", "a")).count(FIRST, 0)[1] == "at least"


@pytest.mark.parametrize(
    ("column", "value", "texts"),
    [
        (Column("n"), "Two\xa0 lines\nhere ", ["two lines HERE"]),
        (Column("n", Type.NUMBER), 15.0, ["15", "15.0"]),
        (Column("n", Type.NUMBER, many=True), [1.5, 2.0], ["1.5", "2", "1.5, 2"]),
        (Column("n", many=True), [], [""]),
        (Column("n", Type.BOOLEAN), True, ["true"]),
        (Column("n", Type.TIME), MOMENT, [MOMENT, "2026-03-01 09:30:00"]),
    ],
)
def test_a_value_is_found_as_it_is_shown_and_as_it_is_exported(column, value, texts):
    for text in (*texts, "5"):
        for match in ("is", "is not"):
            passes = showing([column], match, text).sifter(())({"n": value}) is not None
            assert passes == ((text in texts) == (match == "is")), (match, text)


@pytest.mark.parametrize(
    ("extension", "parameters", "arguments"),
    [
        ("csv", {"table": "Page"}, ["Page"]),
        ("xml", {"table": "Page-Image"}, ["Page-Image"]),
        ("json", {"theme": "project"}, ["--theme", "project"]),
    ],
)
def test_a_download_equals_the_export(scene, tmp_path, extension, parameters, arguments):
    file = tmp_path / f"rows.{extension}"
    scene.product.run("export", *arguments, "-o", file)
    response = scene.get("download", basic(), format=extension, all=1, **parameters)
    assert response.body == file.read_bytes()
    assert re.fullmatch(rf"attachment; .*\.{extension}", response.headers["Content-Disposition"])


def test_broken_links_name_every_page_that_has_them(scene):
    rows = downloaded(scene, table="broken-links", run=scene.run_ids("/")[0])
    links = {(*paths([row]), *paths([row], "Link"), row["StatusCode"]) for row in rows}
    assert links == {
        ("/about", "/missing", 404),
        ("/hostile", "/missing", 404),
        ("/hostile", "/dead", None),
    }


def test_errors_and_left_out_urls(scene):
    run = scene.run_ids("/")[0]
    assert paths(downloaded(scene, table="errors", run=run)) == ["/dead"]
    left_out = downloaded(scene, table="skipped", run=run, column="Reason", text="robots")
    assert paths(left_out) == ["/private/notes"]


def test_what_a_site_sent_is_only_ever_saved(scene):
    images = scene.get("table", table="Page-Image", url=scene.site.url("/"), show="Original")
    [address] = [each for each in own_links(images.body) if each.startswith("file?")]
    page = scene.get("row", url=scene.site.url("/hostile"))
    [original] = [each for each in own_links(page.body) if each.startswith("file?")]
    for each, body in ((address, SVG), (original, scene.site.routes["/hostile"])):
        response = scene.get(each)
        assert response.body.decode() == body
        assert response.headers["Content-Type"] == "application/octet-stream"
        assert response.headers["Content-Disposition"].startswith("attachment;")
        assert response.headers["Content-Security-Policy"].startswith("sandbox;")


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("table?table=Pgae", 400, "Page"),
        ("table?show=Titel", 400, "Title"),
        ("table?at=-1", 400, "whole number"),
        ("table?at=" + "9" * 30, 400, "whole number"),
        ("table?table=skipped", 400, "belongs to a run"),
        ("table?theme=%00%ff", 404, "no theme"),
        ("download?format=xls", 400, "csv, xlsx, jsonl"),
        ("download?format=warc.gz&text=a", 400, "csv, xlsx, jsonl"),
        ("harvest?run=999", 404, "no run 999"),
        ("row?url=nowhere", 404, "no such row"),
        ("file?file=Title&at=1000", 404, "no such row"),
        ("thread?name=<b>", 404, "&lt;b&gt;"),
        ("a/b/c", 404, 'href="../../style.css"'),
    ],
)
def test_a_bad_address_gets_a_page_that_says_why(scene, address, status, words):
    response = scene.get(address, status=status)
    assert response.headers.get_content_type() == "text/html"
    assert words in response.body.decode()


def test_long_downloads(product, serve):
    """Each is many times what the server holds at once, and more than a socket takes."""
    count, text = 24, "".join(f"{hash((n, 1.5)):x}" for n in range(40_000))
    links = [f"/{n}?keep=1&drop={n}" for n in range(count)]
    site = serve(
        {
            "/": html("Start", *links, "/lost?drop=1"),
            "/lost": Reply(status=410),
            "*": lambda request: html(request.path, "/lost?drop=2", body=text),
        }
    )
    product.run("harvest", site.url("/") + ";keys=keep")
    scene = Scene(product, site)
    stalled = [socket.create_connection(("127.0.0.1", scene.server.port)) for _ in range(10)]
    for each in stalled:
        each.sendall(b"GET /download?all=1&format=jsonl HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert each.recv(12) == b"HTTP/1.1 200"
    assert len(downloaded(scene, table="broken-links", run=1)) == count + 1
    assert f"All {count + 1} pages that link to it" in scene.get("harvest", run=1).body.decode()
    for each in stalled:
        each.close()
    parquet = scene.get("download", format="parquet", all=1).body
    contents = pyarrow.parquet.read_table(io.BytesIO(parquet))["Content"].to_pylist()
    assert sum(text in each for each in contents) == count
    book = openpyxl.load_workbook(io.BytesIO(scene.get("download", format="xlsx").body))
    assert book.active.max_row == len(contents) + 1
    archive = gzip.decompress(scene.get("download", format="warc.gz").body)
    bodies = [record.content_stream().read() for record in ArchiveIterator(io.BytesIO(archive))]
    assert sum(text.encode() in each for each in bodies) == count
    with closing(HTTPConnection("127.0.0.1", scene.server.port)) as connection:
        connection.request("GET", "/download?all=1&format=jsonl")
        response = connection.getresponse()
        with open_store(product.store) as db:
            db.execute("DELETE FROM body")
        with pytest.raises((IncompleteRead, ConnectionError)):
            response.read()
    assert "A download broke off" in scene.server.log()
    scene.close()


def test_documents_attachments_and_uploaded_records(product, serve):
    site = serve(
        {"/": html("Plans", "/plan.svg", body="Drawn"), "/plan.svg": Reply(SVG, type=None)}
    )
    (product.folder / "themes").mkdir()
    (product.folder / "themes/plan.toml").write_text(
        f'start = ["{site.url()}"]\n[fields]\ntitle = "title"\n'
        'drawings = { css = "a::attr(href)", type = "file", many = true }'
    )
    scene = Scene(product, site)
    (product.folder / "crontab.xml").write_text(
        f"""<crontab><thread name="t"><parameter><period>60</period></parameter>
        <step name="crawl"><theme>plan</theme></step>
        <step name="uploadResult"><theme>plan</theme>
        <sliceSearchLoc>{scene.with_password.url}</sliceSearchLoc>
        <account>{ACCOUNT}</account><password>{PASSWORD}</password></step></thread></crontab>""",
        encoding="utf-8",
    )
    product.run("schedule", "--once")
    product.run("documents", site.url() + ";maxDepth=1")
    [document] = downloaded(scene, table="documents", run=1)
    assert (document["Title"], "Drawn" in document["Content"]) == ("Plans", True)
    assert "table?table=documents&run=1" in own_links(scene.get("harvest", run=1).body)
    links = own_links(scene.get("table", theme="plan").body)
    assert [scene.get(each).body for each in links if each.startswith("file?")] == [SVG.encode()]
    assert "table?uploaded=plan" in own_links(scene.get("data").body)
    sent = {"drawings": [site.url("/plan.svg")], "title": "Plans", "Url": site.url()}
    assert downloaded(scene, uploaded="plan") == [sent]
    for parameters in ({"uploaded": "plan"}, {"table": "documents", "run": 1}):
        assert b"Plans" in scene.get("table", **parameters).body
        assert b"Plans" in scene.get("row", **parameters).body
    scene.close()
