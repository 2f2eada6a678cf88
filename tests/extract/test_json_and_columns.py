"""The `json` and `column` selectors, and next pages that no link gives."""

import json
import tomllib
from pathlib import Path

import pytest

from marshal_crawl.extract.extractor import Extractor
from marshal_crawl.extract.selectors import selector_problems
from marshal_crawl.extract.tree import Tree
from marshal_crawl.model.toml_table import TomlFile
from marshal_crawl.themes.theme_file import read_theme


def read(text):
    file = TomlFile(Path("t.toml"), tomllib.loads(text))
    extraction = read_theme("t", file.root, [], []).extraction
    return extraction, file.problems + selector_problems(extraction.selectors)


def extract(theme, page, url="http://a.test/list?q=a%20b"):
    extraction, problems = read(theme)
    assert not problems
    text = page if isinstance(page, str) else json.dumps(page)
    return Extractor(extraction).extract(Tree(text.encode()), url)


def value(settings, page):
    records = extract(f"[fields]\nv = {settings}", page).records
    return records[0]["v"] if records else None


ANSWER = {
    "n": 1.234, "zero": 0, "no": False, "tags": ["a", None, "b"], "link": "../x", "odd": "\ud83d\0",
    "body": "<p>One &amp; <b>two</b></p><p>three", "price": "1,5 €", "inner": {"k": [1]},
}  # fmt: skip


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ('{ json = "n", type = "number" }', 1.234),
        ('{ json = "zero", type = "number" }', 0),
        ('{ json = "price", type = "number" }', 1.5),
        ('{ json = "no" }', "false"),
        ('{ json = "tags" }', "a"),
        ('{ json = "tags", many = true }', ["a", "b"]),
        ('{ json = "tags", join = true }', "a b"),
        ('{ json = "inner" }', '{"k": [1]}'),
        ('{ json = "link", type = "url" }', "http://a.test/x"),
        ('{ json = "odd" }', "\ufffd\ufffd"),
        ('{ json = "body", css = "body" }', "One & two three"),
        ('{ json = "body", xpath = "//p[2]" }', "three"),
        ('{ json = "length(missing)" }', None),
    ],
)
def test_values_of_a_json_answer(settings, expected):
    assert value(settings, ANSWER) == expected


PRODUCT = """<script type="application/ld+json">{broken</script>
<script type="application/ld+json">{"@graph": [{"@type": "WebSite", "name": "Shop"},
  {"@type": "Product", "name": "Tea &amp; &quot;cake&quot;", "offers": {"price": "4.50"},
   "text": "two\nlines"}]}</script>
<script id=data>window.state = {"item": {"stock": 3}}; start();</script><p data-x='{"a": "b"}'>"""


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ('{ json = "offers.price", type = "number" }', 4.5),
        ("{ json = '''[?\"@type\"=='Product'].name''' }", 'Tea & "cake"'),
        ('{ json = "text" }', "two lines"),
        ('{ css = "script#data", json = "item.stock", type = "number" }', 3),
        ('{ css = "p::attr(data-x)", json = "a" }', "b"),
    ],
)
def test_json_in_a_web_page(settings, expected):
    assert value(settings, PRODUCT) == expected


ITEMS = 'each = {{ json = "items" }}\nnext_page = {}\n[fields]\nid = {{ json = "id" }}'


@pytest.mark.parametrize(
    ("paging", "following", "expected"),
    [
        ('{ json = "next" }', "?p=2", "http://a.test/list?p=2"),
        ('{ json = "next" }', False, None),
        ('{ json = "next", parameter = "after" }', "x&y", "http://a.test/list?q=a%20b&after=x%26y"),
        ('{ json = "next", parameter = "after" }', "", None),
        ('{ parameter = "page" }', None, "http://a.test/list?q=a%20b&page=2"),
        ('{ parameter = "from", step = 20 }', None, "http://a.test/list?q=a%20b&from=20"),
    ],
)
def test_the_next_page_of_a_json_list(paging, following, expected):
    found = extract(ITEMS.format(paging), {"items": [{"id": 1}, {"id": 2}], "next": following})
    assert (found.records, found.next_page) == ([{"id": "1"}, {"id": "2"}], expected)


def test_an_empty_array_fits_and_a_missing_one_does_not():
    theme = ITEMS.format('{ json = "next", parameter = "after" }')
    empty = extract(theme, {"items": [], "next": "more"})
    assert (empty.misfit, empty.records, empty.next_page) == (None, [], None)
    assert "json = 'items'" in extract(theme, {"error": "sign in"}).misfit
    assert extract(theme, "<p>Sign in").misfit


def test_a_list_of_html_inside_json():
    theme = 'each = { json = "html", css = "tr" }\n[fields]\nv = "./td[2]"'
    assert extract(theme, {"html": "<tr><td>a<td>b<tr><td>c<td>d"}).records == [
        {"v": "b"},
        {"v": "d"},
    ]
    assert extract(theme, {"html": ""}).misfit is None


TABLE = """<table><tr><th rowspan=2>Ward<th colspan=2>Spend<tr><th>2024<th>2025
<tr><td rowspan=2><a href=/n>North</a><td>1<td>2<tr><td colspan=2>3
<tr><th>Ward<th>2024<th>2025<tr><th>South<td>4<td><table><tr><td>5</table></table>"""


def test_columns_by_heading_and_number_with_spans_filled_in():
    theme = """each = "body > table > * > tr"
    [fields]
    ward = { column = " WARD" }
    old = { column = "Spend 2024" }
    new = { column = "2025" }
    second = { column = 2 }
    link = { column = "Ward", type = "url" }
    href = { column = 1, css = "a::attr(href)" }"""
    rows = [list(row.values()) for row in extract(theme, TABLE).records]
    assert rows[:2] == [
        ["North", "1", "2", "1", "http://a.test/n", "/n"],
        ["North", "3", "3", "3", "http://a.test/n", "/n"],
    ]
    assert [row[:4] for row in rows[2:]] == [["South", "4", "5", "4"]]


def test_a_first_row_of_plain_cells_names_the_columns():
    page = "<table><tr><td>Name<td>Age<tr><td>Ann<td>7<tr><td>Bo<td>8</table>"
    assert value('{ column = "Age", many = true }', page) == ["7", "8"]


def test_hidden_parts_are_left_out_unless_named():
    page = '<p><span style="display:none">Mill, Old</span>Old Mill<i hidden>!</i></p>'
    assert (value('"p"', page), value('"span"', page)) == ("Old Mill", "Mill, Old")


@pytest.mark.parametrize(
    ("theme", "message"),
    [
        ('[fields]\nv = { json = "@type" }', "not valid JMESPath"),
        ('[fields]\nv = { json = "" }', "not valid JMESPath"),
        ("[fields]\nv = { column = 0 }", "a number from 1"),
        ('[fields]\nv = { header = "Link" }', "header"),
        ('each = { json = "items" }\n[fields]\nv = "name"', "each gives JSON"),
        ('next_page = { json = "n", step = 2 }\n[fields]\nv = "p"', "parameter alone"),
    ],
)
def test_mistakes_are_named(theme, message):
    assert message in read(theme)[1][0]
