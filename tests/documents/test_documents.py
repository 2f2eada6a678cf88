"""`documents`, and each parameter of RapidMiner's operator."""

import csv
import json
from base64 import b64encode
from itertools import pairwise

import pyarrow.parquet
import pytest

import marshal_crawl
from tests.support.commands import wait_until
from tests.support.site import Reply, html

SITE = {
    "/": html("Home", "/a", "/b", "/file.bin", "/missing", "/note.txt"),
    "/a": html("A", "/a/deep", body="<h1>Rain</h1><script>var source</script><p>all <b>day</b>"),
    "/a/deep": html("Deep", body="deep"),
    "/b": html("B", body="<p>Sun"),
    "/file.bin": Reply(b"\0\1", type="application/octet-stream"),
    "/note.txt": Reply("a  <note>", type="text/plain"),
}
PRICES = """<title>List</title><table>
    <tr class=row><td><a href=/p/1>Pen</a><td class=price>1,50
    <tr class=row><td><a href=/p/2>Ink</a><td class=price>ask
    <tr class=row><td>Sum</table>"""
EXTRACT = """each = "tr.row"
[fields]
title = { css = "a", required = true }
link = { css = "a", type = "url" }
price = { css = ".price", type = "number", decimal = "," }
"""


def documents(product, site, options="", *arguments, **expected):
    return product.run("documents", f"{site.url()};{options}", *arguments, **expected)


def test_a_row_of_visible_text_for_each_page(serve, product):
    site = serve(SITE)
    result = documents(product, site)
    rows = result.by_path()
    assert list(rows) == ["/", "/a", "/b", "/note.txt", "/a/deep"]
    assert rows["/a"] == {"Url": site.url("/a"), "Title": "A", "Content": "/a/deep\nRain\nall day"}
    assert rows["/note.txt"]["Content"] == "a  <note>"
    assert "no_document 1" in result.stderr and "failed 1" in result.stderr
    assert not product.sql("SELECT 1 FROM body WHERE instr(data, CAST('var source' AS BLOB))")
    assert product.export("documents") == result.rows


def test_it_leaves_the_latest_pages_alone(serve, product):
    site = serve(SITE)
    pages = product.harvest(site.url()).rows
    documents(product, site)
    assert product.export("Page") == pages


def test_the_spider_takes_url_and_repeated_rules(serve, product):
    site = serve(SITE)
    rules = ["store_with_matching_url=/a$", "store_with_matching_url=/b", f"url={site.url()}"]
    rules += ["store_with_matching_content=var source", "follow_link_with_matching_url=/[ab]$"]
    product.scrapy("documents", *(part for r in rules for part in ("-a", r)), "-O", "out.csv")
    with (product.folder / "out.csv").open(newline="", encoding="utf-8-sig") as file:
        assert [row["Title"] for row in csv.DictReader(file)] == ["A"]
    assert sorted(site.paths()) == ["/", "/a", "/b"]


def test_retrieve_as_html(serve, product):
    assert documents(product, serve(SITE), "retrieve_as_html=true").rows[1]["Content"] == SITE["/a"]


def test_add_content_as_attribute(serve, product):
    rows = documents(product, serve(SITE), "add_content_as_attribute=false").rows
    assert {tuple(row) for row in rows} == {("Url", "Title")}
    assert not product.sql("SELECT 1 FROM body WHERE instr(data, CAST('Rain' AS BLOB))")


@pytest.mark.parametrize("enabled", [True, False])
def test_enable_basic_auth_username_and_password(serve, product, enabled):
    site = serve({"/": html()})
    documents(product, site, f"enable_basic_auth={enabled};username=ann;password=s3")
    expected = "Basic " + b64encode(b"ann:s3").decode() if enabled else None
    assert site.requests[-1].headers["Authorization"] == expected


def test_max_crawl_depth(serve, product):
    rows = documents(product, serve(SITE), "max_crawl_depth=1").by_path()
    assert "/a" in rows and "/a/deep" not in rows


def test_max_pages_counts_only_pages_with_documents(serve, product):
    site = serve(SITE | {"/": html("", "/missing", "/file.bin", "/a", "/b", "/note.txt")})
    assert list(documents(product, site, "max_pages=3").by_path()) == ["/", "/a", "/b"]


def test_max_page_size(serve, product):
    site = serve({"/": html("", "/big", "/small"), "/big": "x" * 2049, "/small": "x" * 2048})
    result = documents(product, site, "max_page_size=2", status=3)
    assert list(result.by_path()) == ["/", "/small"]
    assert "/big: The body is larger than max_page_size" in result.stderr


def test_delay(serve, product):
    site = serve(SITE)
    documents(product, site, "delay=150")
    times = [request.time for request in site.requests]
    # The first request may have been late, so its gap is not counted.
    assert times[-1] - times[0] >= 0.15 * (len(list(pairwise(times))) - 2)


@pytest.mark.parametrize(
    ("options", "most"), [("max_concurrent_connections=2", 2), ("max_connections_per_host=6", 6)]
)
def test_connections(serve, product, options, most):
    def page(request):
        wait_until(lambda: site.most_at_once >= most)
        return Reply(delay=0.05)

    site = serve({"/": html("", *map(str, range(12))), "*": page})
    documents(product, site, options)
    assert site.most_at_once == most


def test_user_agent_and_ignore_robot_exclusion(serve, product):
    robots = Reply("User-agent: miner\nDisallow: /a", type="text/plain")
    site = serve(SITE | {"/robots.txt": robots})
    assert "/a" not in documents(product, site, "user_agent=miner/1").by_path()
    assert {request.headers["User-Agent"] for request in site.requests} == {"miner/1"}
    assert "/a" in documents(product, site, "user_agent=miner;ignore_robot_exclusion=1").by_path()


def test_a_resumed_run_gives_all_documents(serve, product):
    site = serve(SITE | {"/a/deep": Reply(delay=100)})
    process = product.start("documents", site.url(), "-o", "out.jsonl")
    wait_until(lambda: site.count("/a/deep"))
    process.kill()
    process.communicate()
    site.routes |= SITE
    resumed = documents(product, site).rows
    assert site.count("/") == site.count("/a") == 1
    assert resumed == documents(product, site).rows


def test_extract_cuts_a_page_and_adds_fields(serve, product):
    site = serve({"/": PRICES, "*": html()})
    (product.folder / "x.toml").write_text(EXTRACT)
    result = documents(product, site, "", "--extract", "x.toml")
    page = {"Url": site.url(), "Title": "List"}
    assert result.rows == [
        page | {"Content": "Pen\t1,50", "title": "Pen", "link": site.url("/p/1"), "price": 1.5},
        page | {"Content": "Ink\task", "title": "Ink", "link": site.url("/p/2"), "price": None},
    ]
    assert "no_document 2" in result.stderr and "price is null" in result.stderr
    options = "extract=x.toml;retrieve_as_html=true;columns=title,Content"
    first = documents(product, site, options).rows[0]
    assert first["title"] == "Pen" and first["Content"].startswith('<tr class="row"><td><a')


def test_a_number_that_reads_two_ways_names_its_page(serve, product):
    site = serve({"/": html("", "/b", body="<i>1.200</i>"), "/b": "<i>7</i>"})
    (product.folder / "x.toml").write_text('[fields]\nn = { css = "i", type = "number" }')
    result = documents(product, site, "extract=x.toml", status=3)
    assert [row["n"] for row in result.rows] == [7]
    assert f"{site.url()}: x.toml, line 2" in result.stderr


FUNCTION = """
def words(document):
    print("noise")
    if document["Title"] == "B":
        raise ValueError("no sun")
    if document["Title"] == "Home":
        return None
    if document["Title"] != "A":
        return document | {"mixed": {"a": 1}}
    return ({"word": line, "mixed": 2} for line in document["Content"].split("\\n"))
"""


def test_process_changes_splits_and_drops_and_an_exception_loses_one_page(serve, product):
    site = serve(SITE)
    (product.folder / "mine.py").write_text(FUNCTION)
    result = documents(product, site, "process=mine:words", status=3)
    assert [row["word"] for row in result.rows] == ["/a/deep", "Rain", "all day", None, None]
    assert result.rows[0]["Url"] == site.url("/a")
    assert (
        f"{site.url('/b')}: mine:words raised ValueError: no sun (mine.py, line 5)" in result.stderr
    )
    assert "dropped 1" in result.stderr
    documents(product, site, "process=mine.py:words", "-o", "out.parquet", status=3)
    table = pyarrow.parquet.read_table(product.folder / "out.parquet").to_pydict()
    assert table["mixed"] == ["2", "2", "2", '{"a":1}', '{"a":1}']
    product.scrapy(
        "documents", "-a", f"url={site.url()};process=mine:words", "-O", "o.csv", status=3
    )
    assert (
        (product.folder / "o.csv")
        .read_text("utf-8-sig")
        .startswith("Url,word,mixed,Title,Content\n")
    )


def test_a_function_that_always_fails_leaves_the_output(serve, product):
    site = serve(SITE)
    (product.folder / "mine.py").write_text("def f(d): return 1 / 0")
    good = documents(product, site, "maxDepth=2").rows
    (output := product.folder / "out.csv").write_text("earlier")
    result = documents(product, site, "process=mine:f", "-o", output, status=1)
    assert "No page gave a document" in result.stderr
    assert output.read_text() == "earlier"
    assert product.run("export", "documents", "-o", "-").rows == good


def test_a_changed_function_does_not_resume(serve, product):
    site = serve({"/": html("", "/slow"), "/slow": Reply(delay=100)})
    (product.folder / "mine.py").write_text("def f(d): return {'n': 1}")
    process = product.start("documents", f"{site.url()};process=mine:f")
    wait_until(lambda: site.count("/slow"))
    process.kill()
    process.communicate()
    site.routes["/slow"] = html()
    (product.folder / "mine.py").write_text("def f(d): return {'n': 22}")
    assert [row["n"] for row in documents(product, site, "process=mine:f").rows] == [22, 22]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("extract=none.toml", "cannot be read"),
        ("extract=bad.toml", "bad.toml, line 1: 'p[' is not valid CSS"),
        ("process=nowhere:f", "No module named 'nowhere'"),
        ("process=json:nothing", "no function nothing"),
        ("tables=all", "no other tables"),
    ],
)
def test_bad_input_is_refused_before_any_request(serve, product, options, message):
    site = serve(SITE)
    (product.folder / "bad.toml").write_text('each = "p["')
    assert message in documents(product, site, options, status=2).stderr
    assert not site.requests


def test_from_python(serve, tmp_path):
    rows = marshal_crawl.rows(
        "documents",
        serve(SITE).url(),
        store=tmp_path / "s.db",
        store_with_matching_url=["/b$", "p$"],
    )
    assert json.dumps([row["Content"] for row in rows]) == '["Sun", "deep"]'


def test_a_page_that_nests_too_deeply_is_named_and_the_rest_go_on(serve, product):
    site = serve({"/": html("", "/deep", "/b"), "/deep": "<div>" * 500_000, "/b": html()})
    result = documents(product, site, "username=ann", status=3)
    assert list(result.by_path()) == ["/", "/b"]
    assert "/deep: The page has too many elements inside each other" in result.stderr
