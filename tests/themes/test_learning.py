"""Selectors learned from examples, and fields inferred from detail pages."""

import json

import pytest

from marshal_crawl.errors import BadInput
from marshal_crawl.extract.extractor import Extractor
from marshal_crawl.model.themes.theme import Extraction
from marshal_crawl.themes.infer.details import detail_fields
from marshal_crawl.themes.infer.examples import learn_fields, learn_list, read_examples
from marshal_crawl.themes.infer.page import Page

BOOKS = [
    {"Title": "Salt Roads", "Author": "Ida Marsh", "Pages": "212", "Price": "$9.50"},
    {"Title": "Night Ferry", "Author": "Tom Reed", "Pages": "340", "Price": "$12.00"},
    {"Title": "Low Tide", "Author": "Eva Stone", "Pages": "98", "Price": "$4.25"},
]
LACKING = {"Title": "Anonymous Verse", "Pages": "64", "Price": "$3.00"}
LAYOUTS = {
    "table": ("<table>{}</table>", "<tr><th>{}</th><td>{}</td></tr>"),
    "terms": ("<dl>{}</dl>", "<dt>{}</dt><dd>{}</dd>"),
    "bold": ("<p>{}</p>", "<b>{}:</b>&nbsp;{}<br>"),
    "inline": ("<ul>{}</ul>", "<li>{}: {}</li>"),
    "boxes": ("<div>{}</div>", "<div class=row><div><i>{}</i></div><div>{}</div></div>"),
}


def page(text):
    return Page((text if isinstance(text, str) else json.dumps(text)).encode(), "http://a.test/x/")


def book(facts, layout="table", more=""):
    whole, row = LAYOUTS[layout]
    rows = "".join(row.format(*fact) for fact in facts.items() if fact[0] != "Title")
    menu = "".join(f"<a href=/b>{each['Title']}</a>" for each in BOOKS)
    return page(
        f"<nav>{menu}</nav><main><h1>{facts['Title']}</h1>{whole.format(rows)}{more}</main>"
    )


def records(extraction, page):
    return Extractor(extraction).extract(page.tree, page.url).records


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("compared", [1, 3])
def test_selectors_hold_on_a_page_that_lacks_a_part(layout, compared):
    fields = learn_fields([book(each, layout) for each in BOOKS[:compared]], BOOKS[0])
    found = records(Extraction(fields=fields), book(LACKING, layout))
    assert found == [LACKING | {"Author": None}]


@pytest.mark.parametrize(
    ("example", "prices", "expected"),
    [
        ("189", ["$189.00", "$12.50", "$1,200.00"], ["189", "12.5", "1,200"]),
        ("189", ["189,00 €", "12,55 €", "100,00 €"], ["189", "12,55", "100"]),
        ("1299.5", ["$1,299.50", "$7", "$0.05"], ["1,299.5", "7", "0.05"]),
    ],
)
def test_a_number_is_found_in_an_amount_that_is_written_otherwise(example, prices, expected):
    items = "".join(f"<li><h2>Lamp</h2><b class=cost>{each}</b></li>" for each in prices)
    shop = page(f"<ul>{items}</ul>")
    assert [r["cost"] for r in records(learn_list(shop, {"cost": example}, []), shop)] == expected
    with pytest.raises(BadInput, match="does not show"):
        learn_list(shop, {"cost": "12"}, [])


def test_a_page_that_lacks_a_part_does_not_speak_for_a_position():
    fields = learn_fields([book(BOOKS[0]), book(LACKING)], {"Author": "Ida Marsh"})
    assert records(Extraction(fields=fields), book({"Pages": "1"} | BOOKS[1])) == [
        {"Author": "Tom Reed"}
    ]


@pytest.mark.parametrize(
    ("first", "example", "other", "expected"),
    [
        ("<p class=by>By Ida Marsh | 3 May", "Ida Marsh", "<p class=by>By Bo | 4 June", "Bo"),
        ("<p class=p>Now 1,299.00 EUR", "1,299.00", "<p class=p>Now 45.10 EUR", "45.10"),
        ("<h1>It\u2019s  <i>A</i>\xa0Day", "it's a day", "<h1>Night", "Night"),
        ("<a class=d href=../f/1>x</a>", "http://a.test/f/1", "<a class=d href=2>", "http://a.test/x/2"),
        ("<time datetime=2025-01-02>Thu", "2025-01-02", "<time datetime=2026-03-04>", "2026-03-04"),
        ({"a": {"b-c": [7]}}, "7", {"a": {"b-c": [8]}}, "8"),
    ],
)  # fmt: skip
def test_a_value_comes_in_the_examples_form(first, example, other, expected):
    fields = learn_fields([page(first)], {"v": example})
    assert records(Extraction(fields=fields), page(other)) == [{"v": expected}]


LISTS = {
    "cards": ("<ul>{}</ul>", "<li><h3>{Title}</h3><span>{Author}</span> <span>{Price}</span>"),
    "table": ("<table><tr><th>A<th>B<th>C{}</table>", "<tr><td>{Title}<td>{Author}<td>{Price}"),
    "siblings": ("<dl>{}</dl>", "<dt>{Title}<dd>{Author}<dd>{Price}"),
}  # fmt: skip


@pytest.mark.parametrize("layout", [*LISTS, "json"])
def test_examples_on_a_list(layout):
    if layout == "json":
        shown = page({"tags": [{"n": 1}, {"n": 2}], "books": BOOKS})
    else:
        whole, item = LISTS[layout]
        shown = page("<h1>Books</h1>" + whole.format("".join(item.format(**b) for b in BOOKS)))
    extraction = learn_list(shown, {"name": "Night Ferry", "cost": "$12.00"}, [])
    assert records(extraction, shown) == [{"name": b["Title"], "cost": b["Price"]} for b in BOOKS]


def test_a_table_of_facts_is_no_list():
    assert learn_list(book(BOOKS[0]), {"pages": "212"}, []).each is None


@pytest.mark.parametrize(
    ("argument", "message"),
    [("price=$99", "does not show '\\$99'"), ("price", "NAME=VALUE"), ("a b=212", "with a letter")],
)
def test_a_bad_example_is_named(argument, message):
    with pytest.raises(BadInput, match=message):
        learn_fields([book(BOOKS[0])], read_examples([argument]))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_details_are_what_differs_and_the_list_lacks(layout):
    def detail(facts):
        data = json.dumps({"@type": "Book", "isbn": f"0-{facts['Pages']}", "inLanguage": "en"})
        text = f"<div class=about><p>All about {facts['Title']}.<p>And {facts['Pages']} more.</div>"
        replies = f"<ol class=comments><li><p>I read {facts['Title']} twice on a long ride.</ol>"
        script = f'<script type="application/ld+json">{data}</script>'
        return book(facts | {"Shop": "Corner"}, layout, text + replies + script)

    known = [{"name": each["Title"]} for each in BOOKS]
    fields = detail_fields([detail(each) for each in BOOKS], known, keeps_constants=False)
    assert records(Extraction(fields=fields), detail(LACKING)) == [
        {
            "author": None,
            "pages": 64,
            "price": 3.0,
            "isbn": "0-64",
            "text": "All about Anonymous Verse. And 64 more.",
        }
    ]


def test_pages_that_differ_in_nothing_give_no_field():
    assert detail_fields([book(BOOKS[0]), book(BOOKS[0])]) == ()


def test_details_in_json_answers():
    answers = [page({"book": each, "shop": "Corner"}) for each in BOOKS]
    fields = detail_fields(answers, [{"name": each["Title"]} for each in BOOKS])
    [record] = records(Extraction(fields=fields), answers[1])
    assert sorted(record.values(), key=str) == [12.0, 340, "Tom Reed"]


def test_theme_new_writes_a_theme_that_runs(serve, product):
    shown = {f"/{n}": book(each).utf8.decode() for n, each in enumerate([*BOOKS, LACKING])}
    site = serve(shown)
    new = ["theme", "new", "books", site.url("/0"), site.url("/1"), "--example=by=Ida Marsh"]
    assert "does not show 'Nobody'" in product.run(*new, "--example=x=Nobody", status=2).stderr
    assert not (product.folder / "themes").exists()
    assert "Author" in product.run(*new, "--example", "cost = $9.50").stdout
    assert "exists already" in product.run(*new, status=2).stderr
    product.run("theme", "add", "books", site.url("/3"))
    rows = product.run("theme", "run", "books").rows
    expected = [("Ida Marsh", "$9.50"), ("Tom Reed", "$12.00"), (None, "$3.00")]
    assert [(row["by"], row["cost"]) for row in rows] == expected


def test_a_text_beside_the_title_and_a_menu_is_only_its_paragraphs():
    def detail(n):
        menu = "".join(f"<li><a href=/{n + k}>Page {n + k}</a>" for k in range(5))
        return page(
            f"<h1>Work {n}</h1><ul>{menu}</ul><p class=summary>In short {n}</p>"
            f"<b class=fee>{n}.50</b><i class=tag>t{n}</i><i class=tag>u{n}</i>"
            f"<p>The first part of text {n}.<p>Its end, part {n}, is as long."
        )

    fields = detail_fields([detail(n) for n in (1, 2, 3)])
    assert records(Extraction(fields=fields), detail(7)) == [
        {
            "title": "Work 7",
            "summary": "In short 7",
            "fee": 7.5,
            "tag": ["t7", "u7"],
            "text": "The first part of text 7. Its end, part 7, is as long.",
        }
    ]
