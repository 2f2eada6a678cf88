import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marshal_crawl.extract.extractor import Extractor
from marshal_crawl.extract.plain_paths import plain_path
from marshal_crawl.extract.selectors import compile_selector
from marshal_crawl.extract.tree import Tree
from marshal_crawl.model.themes.theme import ClueRule, Extraction, Field, FieldType, Selector

URL = "http://a.test/d/p"


def extract(page, *fields, each=None, **more):
    extraction = Extraction(each and Selector.bare(each), fields, **more)
    return Extractor(extraction).extract(Tree(page.encode()), URL)


def field(selector, name="value", **settings):
    return Field(name, Selector.bare(selector), **settings)


def value(page, selector, **settings):
    records = extract(page, field(selector, **settings)).records
    return records[0]["value"] if records else None


@pytest.mark.parametrize("each", ["li", "//li"])
@pytest.mark.parametrize("inner", ["b", ".//b", ":scope b"])
def test_an_unclosed_div_swallows_no_item(each, inner):
    found = extract("<ul><li><div><b>one</b></li><li><b>two</b></li></ul>", field(inner), each=each)
    assert found.records == [{"value": "one"}, {"value": "two"}]


@pytest.mark.parametrize(
    ("page", "css", "xpath"),
    [
        ("<table><tr><td>x</table>", "table > tbody > tr > td", "//table/tbody/tr/td"),
        ("<a><table><tr><td>x</table></a>", "a td", "//a//td"),
        ("</body></html><p>x", "body > p", "/html/body/p"),
        ("<div>" * 3000 + "<b>x", "b", "//b"),
        ('<o:p @click="\x01" 1="">\x02</o:p><!--c--><b>x</b>', "b", "//b"),
    ],
    ids=["tbody", "table in a", "after html", "deep", "odd names"],
)
def test_both_languages_see_the_browsers_tree(page, css, xpath):
    assert value(page, css) == value(page, xpath) == "x"


PAGE = """<base href="/b/"><p id=one> Two\xa0 <b>wo</b>rds<br>more<script>no</script></p>
<p>EUR 5, EUR 7</p><a class=c href=" x?q=1#f ">link</a><img src=//c.test/i.png><i></i><i>full</i>"""


@pytest.mark.parametrize(
    ("selector", "settings", "expected"),
    [
        ("p", {}, "Two words more"),
        ("p::text", {}, "Two"),
        ("#one::text", {"many": True}, ["Two", "rds", "more"]),
        ("p::attr(ID)", {}, "one"),
        ("i", {}, "full"),
        ("a, .c", {"many": True}, ["link"]),
        ('p:contains("EUR") + a', {}, "link"),
        ("b::text, a::text", {"many": True}, ["wo", "link"]),
        ("//p/@id", {}, "one"),
        ("(//p)[1]/b/following-sibling::text()", {}, "rds"),
        ("(count(//p))", {"type": FieldType.NUMBER}, 2),
        ("p", {"regex": re.compile(r"EUR (\d)")}, "5"),
        ("p", {"regex": re.compile(r"EUR \d"), "many": True}, ["EUR 5", "EUR 7"]),
        ("a::attr(href)", {"type": FieldType.URL}, "http://a.test/b/x?q=1#f"),
        ("img", {"type": FieldType.URL}, "http://c.test/i.png"),
        ("//b", {"type": FieldType.HTML}, "<b>wo</b>"),
        ("u", {}, None),
    ],
)
def test_values(selector, settings, expected):
    assert value(PAGE, selector, **settings) == expected


def test_when_a_page_fits():
    required, empty = field("b", required=True), Selector("p.none")
    assert extract("<li><b>x", required, each="li").misfit is None
    assert "matched no element" in extract("<b>x", required, each="li").misfit
    assert "required" in extract("<i>x", required, field("i", "other")).misfit
    assert "every field" in extract("<i>x", field("b")).misfit
    assert extract("<p class=none>", required, each="li", empty=empty).misfit is None
    clues = (ClueRule("t", field("a", type=FieldType.URL, many=True)),)
    assert "no clue" in extract("<a href=mailto:x>", clues=clues).misfit
    found = extract("<a href=x#1></a><a href=x#2></a>", clues=clues)
    assert (found.misfit, found.clues) == (None, [("t", "http://a.test/d/x")])


PIECES = ["<div>", "</div>", "<b class='x y'>", "</b>", "<b class=x type=X>", "<p>", "t", "u", " "]
STEPS = ["div", "b", "*", "b[@class='x']", 'b[contains(@class, "x")]', "*[@type='x']", "b[@type]"]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES), min_size=8, max_size=30),
    st.lists(st.tuples(st.sampled_from(["/", "//"]), st.sampled_from(STEPS)), max_size=2),
    st.sampled_from(["//", ".//"]),
    st.sampled_from(STEPS),
    st.sampled_from(["", "/text()", "/@class"]),
)
def test_the_short_cut_for_plain_paths_changes_no_result(pieces, steps, start, first, ending):
    xpath = start + first + "".join(map("".join, steps if start == "//" else [])) + ending
    assert plain_path(xpath) and not plain_path(f"({xpath})")
    tree = Tree("".join(pieces).encode())

    def found(text, node):
        matches = compile_selector(Selector(text, True))(tree, node)
        return [each if isinstance(each, str) else each.mem_id for each in matches]

    for node in tree.root.css("html, div, b"):
        assert found(xpath, node) == found(f"({xpath})", node)
