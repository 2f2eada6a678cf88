"""From a page to its list, its columns and its next page, with no process and no network."""

import json
import random

import pytest

from marshal_crawl.extract.extractor import Extractor
from marshal_crawl.model.themes.theme import Extraction, Field, FieldType, Selector
from marshal_crawl.themes.infer.details import detail_fields
from marshal_crawl.themes.infer.json_lists import json_next_pages
from marshal_crawl.themes.infer.list_theme import list_extraction, lists_of, read_rows
from marshal_crawl.themes.infer.page import Page
from marshal_crawl.themes.infer.pagination import find_next_page, link_of
from marshal_crawl.themes.infer.values import field_name, typed

SITE = "http://shop.test"
WORDS = [
    "Oak",
    "Lamp",
    "Chair",
    "Brass",
    "Kettle",
    "Woollen",
    "Blanket",
    "Copper",
    "Mirror",
    "Garden",
    "Bench",
    "Linen",
]
NAMES = [f"{a} {b.lower()}" for a in WORDS for b in WORDS if a != b]
MENU = "".join(f'<li><a href="/{word.lower()}">{word} things</a></li>' for word in WORDS * 4)
FOOTER = "".join(
    f"<div><h4>{word}</h4>"
    + "".join(f'<a href="/{word}/{w}">{w}</a>' for w in WORDS[:5])
    + "</div>"
    for word in WORDS[:4]
)


def page(content, path="/"):
    body = f"<nav><ul>{MENU}</ul></nav><h1>Shop</h1>{content}<div class=bottom>{FOOTER}</div>"
    return Page(body.encode(), SITE + path)


def rows_of(given):
    return read_rows(list_extraction(lists_of(given)[0]), [given])


def each(template, count=6, start=0):
    return "".join(template.format(n=n, name=NAMES[n]) for n in range(start, start + count))


@pytest.mark.parametrize("seed", range(12))
def test_cards_give_their_records_whatever_their_markup_and_missing_parts(seed):
    chance = random.Random(seed)
    tag, heading = chance.choice(["div", "li", "article"]), chance.choice(["h2", "h3", "div"])
    card, price = chance.choice([("card", "price"), ("css-1x9k2", "css-8b7z3"), ("p-4", "mt-2")])
    per_row = chance.choice([3, 4, 99])
    cards, expected = [], []
    for n in range(chance.randint(7, 14)):
        badge = "<span class=badge>Sale</span>" if n % 3 == 1 else ""
        old = f"<del><span class={price}>${n + 90}.00</span></del>" if badge else ""
        image = "" if n == 2 else f"<img src=/blank.gif data-src=/{n}.jpg>"
        cards.append(
            f'<{tag} class="{card} item-{n}">{badge}{image}<{heading}><a href=/p/{n}>{NAMES[n]}</a>'
            f"</{heading}><p>{old}<span class={price}>${n + 1}.50</span></p>"
            f"<button>Add to basket</button><i>In our range</i></{tag}>"
        )
        expected.append([NAMES[n], f"{SITE}/p/{n}", n + 1.5, (image and f"{SITE}/{n}.jpg") or None])
    grid = "".join(
        f"<section class=row>{''.join(cards[at : at + per_row])}</section>"
        for at in range(0, len(cards), per_row)
    )
    rows = rows_of(page(grid))
    assert list(rows[0])[:4] == ["title", "link", "price", "image"]
    assert [list(row.values())[:4] for row in rows] == expected
    assert rows[1]["old_price"] == 91
    assert not {"Add to basket", "In our range"} & set(rows[0].values())


def test_labels_name_columns_and_keep_them_apart_when_one_is_missing():
    jobs = "".join(
        f"<div class=job><h2>{NAMES[n]}</h2><dl>"
        + (f"<dt>Salary</dt><dd>€{n + 1},000.00</dd>" if n % 3 else "")
        + f"<dt>Town</dt><dd>{WORDS[n]}ton</dd></dl><p>Closes: {n + 13}.01.2030</p>"
        + "".join(f"<a class=tag href=/t/{w}>{w}</a>" for w in WORDS[n : n + 1 + n % 3])
        + "</div>"
        for n in range(7)
    )
    rows = rows_of(page(jobs))
    assert [row["salary"] for row in rows[:4]] == [None, 2000, 3000, None]
    assert [row["town"] for row in rows[:2]] == ["Oakton", "Lampton"]
    assert rows[0]["closes"] == "2030-01-13"
    assert rows[2]["tag"] == WORDS[2:5]


@pytest.mark.parametrize(
    "head",
    [
        "<thead><tr><th>Ward<th>Year<th>Spend (€)</thead>",
        "<tr><th><a href=?sort=1>Ward</a><th>Year<th>Spend (€)",
        "<tr><td>Ward<td>Year<td>Spend (€)",
    ],
)
def test_a_table_is_read_by_its_headings_with_spans_filled_in(head):
    body = (
        "<tr><td rowspan=2><a href=/n>North</a><td>2024<td>1,250.50<tr><td>2025<td>-75"
        "<tr><td><a href=/s>South</a><td>2025<td>900<tr><td><a href=/e>East</a><td>2023<td>3"
    )
    rows = rows_of(page(f"<table>{head}{body}</table>"))
    assert [(row["ward"], row["year"], row["spend"]) for row in rows] == [
        ("North", 2024, 1250.5),
        ("North", 2025, -75),
        ("South", 2025, 900),
        ("East", 2023, 3),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "<dl>"
        + each("<dt><a href=/p/{n}>{name}</a><dd><span class=author>Ann {n}</span>")
        + "</dl>",
        "<table>"
        + each("<tr><td>{n}.<td><a href=/p/{n}>{name}</a><tr><td>by <b>Ann {n}</b> | hide")
        + "</table>",
        each("<h3><a href=/p/{n}>{name}</a></h3><p class=byline>Ann {n}</p>"),
        each("<a class=tile href=/p/{n}><h3>{name}</h3><span class=author>Ann {n}</span></a>"),
    ],
)
def test_a_record_may_be_several_siblings_or_one_link(content):
    rows = rows_of(page(content))
    assert [(row["title"], row["link"], row["author"]) for row in rows] == [
        (NAMES[n], f"{SITE}/p/{n}", f"Ann {n}") for n in range(6)
    ]


def test_an_advert_among_the_records_is_none_and_raised_cents_are_cents():
    card = "<li class=entry><h3><a href=/p/{n}>{name}</a></h3><b>$1{n}<sup>95</sup></b></li>"
    advert = '<li class="entry promo"><em>Join our club today</em></li>'
    rows = rows_of(page(f"<ul>{each(card, 3)}{advert}{each(card, 3, 3)}</ul>"))
    assert [(row["title"], row["price"]) for row in rows] == [
        (NAMES[n], 10.95 + n) for n in range(6)
    ]


def test_the_second_page_corrects_a_selector_that_rests_on_chance():
    card = "<div><h2><a href=/p/{n}>{name}</a></h2><b>${n}</b></div>"
    first = page(f"<div class=new>{each(card)}</div>")
    second = page(f"<div class=old>{each(card, start=6)}</div>")
    rows = read_rows(list_extraction(lists_of(first)[0], second), [first, second])
    assert [row["title"] for row in rows] == NAMES[:12]


@pytest.mark.parametrize(
    "content",
    [
        "",
        "<ul><li><a href=/>Home</a><li><a href=/about>About us</a><li><a href=/faq>Help</a></ul>",
        "<article>"
        + each("<p>The story of the {name} goes on at some length, as <a href=/{n}>{n}</a> says.")
        + "</article><aside>"
        + each("<div><a href=/p/{n}>Read all about the {name}</a></div>", 4)
        + "</aside>",
        each("<h2>{name}</h2><p>There is much to say of the {name}, and this says some of it.</p>"),
        "<form>"
        + each("<div class=field><label>{name}</label><input name=a{n}></div>")
        + "</form>",
    ],
)
def test_menus_prose_and_forms_are_no_lists(content):
    assert lists_of(page(content)) == []


@pytest.mark.parametrize(
    ("texts", "kind", "setting"),
    [
        (["1.200,50 €", "3 €"], "number", ","),
        (["12 comments", "1 comment"], "number", None),
        (["1.200", "2.500"], "text", None),
        (["$5", "€5"], "text", None),
        (["$5", "on request"], "text", None),
        (["01234", "52062"], "text", None),
        (["+49 301 234", "+49 301 567"], "text", None),
        (["1.10", "1.2"], "text", None),
        (["Room: 2.20", "Room: 2.3"], "text", None),
        (["1.13.10", "2.14.11"], "text", None),
        (["13.01.30", "14.02.30"], "date", "%d.%m.%y"),
        (["1.10", "1.25", "3"], "number", "."),
        (["4.0", "4.25"], "number", "."),
        (["$1.10", "$1.2"], "number", "."),
        (["1.10 kg", "1.2 kg"], "number", "."),
        (["3 days ago", "2 days ago"], "text", None),
        (["03/04/2030", "03/25/2030"], "date", "%m/%d/%Y"),
        (["03/04/2030", "05/06/2030"], "text", None),
        (["13 décembre 2030", "2 mars 2030"], "date", None),
        (["Mon, 22 Sep 2030 09:30:00 +0000"], "date", None),
        (["The fair of 3 April 2030 is off"], "text", None),
    ],
)
def test_a_column_is_typed_only_if_all_its_values_read_one_way(texts, kind, setting):
    field = typed(Field("a", Selector("a")), texts)
    assert (field.type, field.decimal or field.format) == (FieldType(kind), setting)


def test_a_column_named_as_a_numbering_keeps_its_zeros():
    assert typed(Field("room", Selector("a")), ["1.10", "2.01"]).type is FieldType.TEXT
    assert typed(Field("room", Selector("a")), ["110", "201"]).type is FieldType.NUMBER


def test_names_are_valid_and_distinct():
    labels = ["Unit price:", "2030", "URL", "Größe ½", "", "unit-price"]
    names = []
    for label in labels:
        names.append(field_name(label, names))
    assert names == ["unit_price", "column_2030", "link", "größe", "column", "unit_price_2"]


def numbered(own, last, current, link="<a href=/list?page={n}>{n}</a>"):
    return " ".join((current if n == own else link).format(n=n) for n in range(1, last + 1))


def worded(back, on):
    return lambda n, last: (
        f"<a href=/list?page={n - 1}>{back}</a>" * (n > 1)
        + f"<a href=/list?page={n + 1}>{on}</a>" * (n < last)
    )


PAGERS = {
    "english": worded("Previous", "Next page"),
    "older": worded("Newer posts →", "← Older posts"),
    "polish": worded("Poprzednia", "Następna"),
    "japanese": worded("前へ", "次へ"),
    "arrow": worded("‹", "›"),
    "image": worded("<img alt=Back>", "<img alt=Weiter>"),
    "unknown word": worded("Blaenorol", "Nesaf"),
    "marked numbers": lambda n, last: numbered(n, last, "<span class=current>{n}</span>"),
    "bare numbers": lambda n, last: numbered(n, last, "{n}"),
    "bold numbers": lambda n, last: numbered(n, last, "<b>[{n}]</b>"),
    "items": lambda n, last: numbered(
        n, last, "<li class=active><a href=#>{n}</a>", "<li><a href=/list?page={n}>{n}</a>"
    ),
}


@pytest.mark.parametrize("kind", PAGERS)
def test_the_first_pages_selector_leads_through_all_pages_and_ends(kind):
    record = "<li><a href=/p/{n}>Next {name}</a> <b>${n}</b></li>"
    pages = [
        page(f"<ul>{each(record)}</ul><div>{PAGERS[kind](n, 4)}</div>", f"/list?page={n}")
        for n in range(1, 5)
    ]
    found = find_next_page(pages[0], lists_of(pages[0])[0].listing.records)
    assert found.url == pages[1].url
    extractor = Extractor(Extraction(next_page=found.selectors[0]))
    onward = [extractor.extract(one.tree, one.url).next_page for one in pages[:3]]
    assert onward == [one.url for one in pages[1:]]
    assert link_of(pages[3], found.selectors[0]) is None
    assert find_next_page(pages[3], lists_of(pages[3])[0].listing.records) is None


def test_json_gives_named_typed_and_plain_columns():
    posts = [
        {
            "id": n,
            "title": {"rendered": f"Fish &amp; {NAMES[n]}"},
            "publishedAt": f"2030-01-0{n + 1}T09:00:00Z",
            "labels": [{"name": WORDS[n]}, {"name": "all"}],
            "zip-code": f"1000{n}",
            "kind": "post",
            "_links": {"self": f"/posts/{n}"},
        }
        for n in range(3)
    ]
    answer = {"facets": [{"name": "a"}], "data": {"posts": posts}}
    assert rows_of(Page(json.dumps(answer).encode(), SITE))[1] == {
        "id": 1,
        "title": f"Fish & {NAMES[1]}",
        "published_at": "2030-01-02T09:00:00+00:00",
        "zip_code": "10001",
        "labels_name": ["Lamp", "all"],
    }


@pytest.mark.parametrize(
    ("query", "about", "expected"),
    [
        ("", {"links": {"prev": "/a", "next": "/b"}}, Selector(json="links.next")),
        ("", {"nextPageToken": "x"}, Selector(json="nextPageToken", parameter="pageToken")),
        ("", {"meta": {"next_cursor": "x"}}, Selector(json="meta.next_cursor", parameter="cursor")),
        ("", {"skip": 0, "total": 9}, Selector(parameter="skip", step=2)),
        ("?page=1", {}, Selector(parameter="page")),
        ("", {"next": None}, None),
    ],
)
def test_the_likeliest_way_on_in_json(query, about, expected):
    answer = Page(
        json.dumps({"items": [{"id": 1}, {"id": 2}], **about}).encode(), f"{SITE}/{query}"
    )
    assert next(json_next_pages(answer, Selector(json="items"), 2), None) == expected


@pytest.mark.parametrize(
    ("about", "query"), [({}, "starting_after=b"), ({"endCursor": "x"}, "cursor=x")]
)
def test_a_cursor_leads_on_only_while_the_answer_says_that_there_is_more(about, query):
    def answer(more):
        data = {"items": [{"id": "a"}, {"id": "b"}], "has_more": more, **about}
        return Page(json.dumps(data).encode(), f"{SITE}/")

    items = Selector(json="items")
    way = next(way for way in json_next_pages(answer(True), items, 2) if way.json)
    extractor = Extractor(Extraction(items, (Field("id", Selector(json="id")),), next_page=way))
    found = [extractor.extract(answer(more).tree, f"{SITE}/").next_page for more in (True, False)]
    assert found == [f"{SITE}/?{query}", None]


@pytest.mark.parametrize("reduced", [{0, 5}, {0, 1, 3, 4, 5}])
def test_a_reduced_price_inside_the_place_of_the_usual_one(reduced):
    prices = [
        f"<del>$9{n}.00</del> <ins>${n}.50</ins>" if n in reduced else f"${n}.50" for n in range(8)
    ]
    cards = "".join(
        f"<div class=card><h3><a href=/p/{n}>{NAMES[n]}</a></h3><p class=price>{price}</p></div>"
        for n, price in enumerate(prices)
    )
    assert [row["price"] for row in rows_of(page(cards))] == [n + 0.5 for n in range(8)]


def test_a_term_is_the_title_and_keeps_all_its_definitions():
    terms = "".join(
        f"<dt>{WORDS[n]}<dd>A thing of kind {n}, for the house." + f"<dd>Colour {n}" * (n % 3 == 1)
        for n in range(9)
    )
    assert [list(row.values()) for row in rows_of(page(f"<dl>{terms}</dl>"))[:2]] == [
        ["Oak", "A thing of kind 0, for the house.", None],
        ["Lamp", "A thing of kind 1, for the house.", "Colour 1"],
    ]


def test_a_related_record_gives_a_detail_page_no_field():
    html = (
        "<h1>{0}</h1><div class=about><p>The {0} lasts long, and suits any room.</p></div>"
        "<h2>You may also like</h2><div><a href=/p/{2}>{1}</a><p class=price>${2}.50</p></div>"
        "<h2>Delivery</h2><p class=days>In {2} days</p>"
    )
    pages = [Page(html.format(*NAMES[n : n + 2], n + 2).encode(), SITE) for n in range(4)]
    selectors = [str(field.selector) for field in detail_fields(pages)]
    assert "p.days" in selectors and "p.price" not in selectors


def test_bold_headings_above_a_bold_row_that_spans_the_table():
    head = "<tr><td><b>Name</b><td><b>Room</b><tr><td colspan=2><b>Sales</b>"
    rows = rows_of(page(f"<table>{head}{each('<tr><td>{name}<td>East {n}')}</table>"))
    assert rows == [{"name": NAMES[n], "room": f"East {n}"} for n in range(6)]
