"""Keys, versions, attachments and what is exported."""

import csv
import json
from base64 import b64decode

import pyarrow.parquet
import pytest
from lxml import etree

from marshal_crawl.errors import NotStored
from marshal_crawl.export.records import export_theme
from marshal_crawl.store.themes.records import read_records, records_in_order
from tests.schedule.board import step, thread, write_crontab
from tests.support.site import Reply, in_turn
from tests.support.web import WebServer

FIELDS = '[fields]\nid = "b"\nprice = { css = "i", type = "number" }\n'


@pytest.fixture
def shop(themes, serve):
    """Crawls one page of HTML under a theme."""
    site = serve()

    def crawl(page, theme):
        site.routes["/"] = page
        themes.write("shop", f'start = "{site.url()}"\n{theme}')
        return themes.again("shop")

    crawl.site = site
    return crawl


def test_only_a_watched_change_makes_a_version(themes, shop, product):
    theme = f'each = "p"\nkey = ["id"]\n{FIELDS}left = {{ css = "u", watch = false }}'
    counts = []
    for price, left in [("5", 9), ("5.00", 8), ("6", 7)]:
        outcome = shop(f"<p><b>a</b><i>{price}</i><u>{left}</u>", theme)
        counts.append((outcome.new, outcome.changed))
        assert themes.values("shop", "left") == [str(left)]
    assert counts == [(1, 0), (0, 0), (0, 1)]
    log = themes.db.query("SELECT sequence, change, fields FROM record_change ORDER BY sequence")
    assert [(n, change, json.loads(fields)["price"]) for n, change, fields in log] == [
        (1, "new", 5),
        (2, "changed", 6),
    ]
    view = "SELECT Theme, Url, Version, CAST(Fields ->> 'price' AS INTEGER) AS price FROM record"
    assert product.sql(view) == [
        {"Theme": "shop", "Url": shop.site.url(), "Version": 2, "price": 6}
    ]


def test_without_a_key_only_equal_records_are_one(themes, shop):
    shop("<p><b>a</b><i>1</i><p><b>a</b><i>2</i><p><b>a</b><i>1</i>", f'each = "p"\n{FIELDS}')
    assert themes.values("shop", "price") == [1, 2]


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ("<p><b>a</b><i>1</i><p><b>a</b><i>2</i>", "Two different records"),
        ("<p><b>a</b><p><i>2</i>", "has no id"),
        ("<p><b>a</b><i>1.200</i>", "line 6: price: '1.200' reads as two"),
    ],
)
def test_what_would_merge_or_guess_is_an_error(themes, shop, page, message):
    outcome = shop(page, f'each = "p"\nkey = ["id"]\n{FIELDS}')
    assert outcome.exit_status == 1 and message in outcome.message
    assert themes.records("shop") == []


def test_what_is_left_out_is_counted(themes, shop):
    theme = 'each = "p"\n' + FIELDS.replace('"b"', '{ css = "b", required = true }')
    outcome = shop("<p><b>a</b><i>on request</i><p><i>2</i>", theme)
    assert outcome.skipped == {"incomplete records": 1, "unreadable price": 1}
    assert themes.values("shop", "price") == [None]


def test_digits_in_different_elements_are_not_one_number(themes, shop):
    prices = ["19<sup>99</sup>", "<del>200</del> <ins>150</ins>", "$19.<sup>99</sup>", "5 m<sup>2"]
    page = "".join(f"<div><b>{n}</b><i>{price}</i></div>" for n, price in enumerate(prices))
    assert shop(page, f'each = "div"\n{FIELDS}').skipped == {"unreadable price": 1}
    assert themes.values("shop", "price") == [None, None, 19.99, 5]
    joined = """[fields]\np = { xpath = 'concat(//i/text(), ".", //sup)', type = "number" }"""
    shop(page, joined)
    assert themes.values("shop", "p")[-1] == 19.99


@pytest.mark.parametrize(("script", "count"), [("goPage(2)", 1), ("void(0)", 0), (";", 0)])
def test_a_link_that_runs_a_script_is_counted(shop, script, count):
    theme = f'next_page = "a"\n{FIELDS}[[clues]]\ntheme = "shop"\ncss = "a"'
    skipped = shop(f'<b>a</b><a href="javascript:{script}">', theme).skipped
    assert (skipped["unreadable next_page"], skipped.total()) == (count, 2 * count)


def test_attachments(themes, shop, tmp_path):
    pdf = Reply(b"%PDF-\x00\xff", type="application/pdf")
    shop.site.routes["/a.pdf"] = in_turn(Reply(status=500), pdf)
    theme = 'options = "retries=0"\n[fields]\nfiles = { css = "a", type = "file", many = true }'
    page = '<a href="a.pdf">A</a><a href="missing.pdf">B</a>'
    assert shop(page, theme).state == "failed"
    assert themes.crawl("shop").skipped == {"files": 1}
    export_theme(themes.db, "shop", str(tmp_path / "out.jsonl"))
    assert list(map(b64decode, json.loads((tmp_path / "out.jsonl").read_text())["files"])) == [
        pdf.body
    ]
    export_theme(themes.db, "shop", f"{tmp_path}/results/")
    [value] = etree.parse(tmp_path / "results/shop_1_0.xml").findall(".//files/value")
    assert (tmp_path / "results" / value.text).read_bytes() == pdf.body
    assert value.get("url") == shop.site.url("/a.pdf")


def test_every_format(themes, shop, tmp_path):
    theme = f'{FIELDS}tags = {{ css = "u", many = true }}'
    shop("<b>=1&lt;2\x01</b><i>2.5</i><u>x</u><u>y</u>", theme)
    row = {"id": "=1<2\x01", "price": 2.5, "tags": ["x", "y"], "Url": shop.site.url()}
    for ending in ("json", "csv", "xml", "parquet"):
        assert export_theme(themes.db, "shop", str(tmp_path / f"out.{ending}")) == 1
    assert json.loads((tmp_path / "out.json").read_text()) == [row]
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist() == [row]
    [line] = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (line["id"], json.loads(line["tags"])) == ("'=1<2\x01", ["x", "y"])
    assert etree.parse(tmp_path / "out.xml").findtext("item/id") == "=1<2\ufffd"


def test_old_records_take_the_shape_of_the_edited_theme(themes, shop, tmp_path):
    shop("<p><b>a</b><i>5</i>", f'each = "p"\n{FIELDS}')
    # On a list that is cut short, the old record stays, after those that the site shows now.
    edited = 'each = "p"\nnext_page = "a"\n[fields]\nprice = { css = "i", many = true }\nu = "u"'
    shop('<p><i>7</i><u>n</u></p><a href="/missing">', edited)
    export_theme(themes.db, "shop", str(tmp_path / "out.parquet"), "price,u")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist() == [
        {"price": ["7"], "u": "n"},
        {"price": ["5"], "u": None},
    ]


def test_result_files_hold_each_record_once_as_the_list_moves(themes, board, tmp_path):
    for count in (15, 18):
        board.count = count
        themes.again("list", dup_ratio=50)
        export_theme(themes.db, "list", f"{tmp_path}/results/")
    files = sorted((tmp_path / "results").iterdir())
    assert [file.name for file in files] == ["list_1_0.xml", "list_1_1.xml", "list_1_2.xml"]
    roots = [etree.parse(file).getroot() for file in files]
    assert (roots[1].tag, [child.tag for child in roots[1]]) == (
        "extraction",
        ["clueid", "fullpath", "realpath", "theme", "createdate", "pageno", "records"],
    )
    assert [roots[1].findtext(name) for name in ("fullpath", "realpath", "pageno")] == [
        board.site.url("/list"),
        board.site.url("/list?page=2"),
        "1",
    ]
    items = [item for root in roots for item in root.iter("item")]
    assert len(items) == len({item.get("key") for item in items}) == 18
    assert {item.get("version") for item in items} == {"1"}


def test_a_cursor_goes_on_behind_the_last_record(themes, board):
    themes.crawl("list")
    *_, (cursor, _) = read_records(themes.db, "list")
    board.count += 1
    themes.again("list")
    assert [row["link"] for _, row in read_records(themes.db, "list", cursor)] == [
        board.site.url("/item/16")
    ]
    with pytest.raises(NotStored, match="Did you mean list"):
        themes.records("lsit")


def test_a_page_nested_too_deeply_is_refused_and_a_sloppy_one_is_not(shop):
    assert "inside each other" in shop("<div>" * 500_000 + "<b>a", FIELDS).message
    assert shop("<div><span><p>x</div>" * 25_000 + "<b>a", FIELDS).new == 1


def test_an_export_is_in_one_order_whichever_clue_answers_first(themes, serve, product):
    site = serve({"*": lambda request: "".join(f"<p><b>{request.path}{n}</b>" for n in "zab")})
    themes.write("it", f'each = "p"\n{FIELDS}')
    for path in ("/10", "/9", "/11", "/8"):
        themes.add("it", site.url(path))
        themes.crawl("it")
    rows = product.run("export", "--theme", "it", "-o", "-").rows
    assert [row["id"] for row in rows] == [f"/{clue}{n}" for clue in range(8, 12) for n in "zab"]
    product.scrapy("theme", "-a", "theme=it", "-O", "feed.json")
    assert json.loads((product.folder / "feed.json").read_text()) == rows
    assert WebServer(product).get("/download?theme=it&format=json").json() == rows


def test_an_export_has_each_record_once_while_a_crawl_moves_them(themes, shop):
    def page(numbers):
        return "".join(f"<p><b>{n}</b>" for n in numbers)

    shop(page(range(1200)), f'each = "p"\n{FIELDS}')
    rows = records_in_order(themes.db, "shop")
    first = next(rows)
    shop(page(range(1200, -1, -1)), f'each = "p"\n{FIELDS}')
    assert [int(row["id"]) for row in (first, *rows)] == list(range(1200))
    assert len(list(records_in_order(themes.db, "shop"))) == 1201


def test_a_theme_that_no_page_has_fitted_replaces_no_output(themes, board, product):
    output = product.folder / "out.csv"
    output.write_text("earlier")
    board.site.routes["/list"] = "Down for maintenance"
    themes.crawl("list")
    for target in (output, "results/"):
        failed = product.run("export", "--theme", "list", "-o", target, status=1)
        assert "No page has fitted the theme list" in failed.stderr
    assert (
        "has fitted" in product.scrapy("theme", "-a", "theme=item", "-O", output, status=1).stderr
    )
    assert output.read_text() == "earlier" and not (product.folder / "results").exists()
    assert WebServer(product).get("/download?theme=list").status == 404
    board.site.routes["/list"] = '<p class="none">'
    themes.again("list")
    assert export_theme(themes.db, "list", str(output)) == 0
    steps = step("crawl", theme="item"), step("export", theme="item", to="items.jsonl")
    write_crontab(product, thread("t", *steps, period=60))
    product.run("schedule", "--once")
    assert (product.folder / "items.jsonl").read_text() == ""
