"""What a query finds, in which order, and what its snippet shows."""

from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marshal_crawl.errors import BadInput
from marshal_crawl.search.index import IndexFolder
from marshal_crawl.search.indexer import catch_up
from marshal_crawl.search.receive import receive
from marshal_crawl.search.searcher import Search, SearchRequest
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.search.index import log_of, request_indexing
from tests.search.files import item, results

FILLER = "Some other words stand here. " * 30
RECORDS = {
    "bridge": {"title": "Stone bridge", "body": "Repair of the old arch over the river"},
    "river": {"title": "River survey of the whole northern valley", "body": "A bridge of stone"},
    "design": {"title": "招聘", "body": "我们需要网站设计师，会Python优先"},
    "tokyo": {"body": "東京都のガス会社"},
    "kyoto": {"body": "京都 東京 カス"},
    "job17": {"body": "job17 note:this --verbose", "when": "2026-01-02T03:04:05Z"},
    "job170": {"body": "job170", "unit.price": "12"},
    "accents": {"body": "Große Cafe\u0301s in İzmir™ und Łódź, ＡＢＣ, ΟΔΌΣ"},
    "markup": {"body": f"{FILLER} lonely {FILLER} <script>lonely heart</script> {FILLER}"},
    "wide": {f"f{n}": f"w{n} wide" for n in range(20)},
    "thai": {"body": "ฉันเรียนภาษาไทยทุกวัน"},
}


@pytest.fixture(scope="module")
def find(tmp_path_factory):
    with open_store(tmp_path_factory.mktemp("index") / "marshal.db") as db:
        themes = {
            "t": [item(key, id=f"id{n}", **row) for n, (key, row) in enumerate(RECORDS.items())],
            "many": [item(n, body="spam " * n + "egg " * (30 - n)) for n in range(1, 26)],
        }
        for theme, items in themes.items():
            receive(db, theme, BytesIO(results(theme, *items)), "", private=False)
            request_indexing(db, log_of(db, theme))
        folder = IndexFolder(db)
        with folder.locked(0):
            catch_up(db, folder)
        yield lambda *question, **more: Search(db, SearchRequest(*question, **more)).run(folder)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("STONE bridge", "bridge river"),
        ('"stone bridge"', "bridge"),
        ("“bridge of stone", "river"),
        ('"bridge repair"', ""),
        ("title:bridge", "bridge"),
        ("Body:bridge", "river"),
        ("title:river", "river"),
        ('body:"old arch"', "bridge"),
        ("unit.price:12", "job170"),
        ("when:2026-01", "job17"),
        ("url:site.test arch", "bridge"),
        ("bridge -arch", "river"),
        ("arch OR survey stone", "bridge river"),
        ("arch AND survey", ""),
        ("-arch", ""),
        ("note:this", "job17"),
        ("--verbose", "job17"),
        ("job17", "job17"),
        ("设计", "design"),
        ("python 网站", "design"),
        ("title：招聘", "design"),
        ("计设", ""),
        ("東京都", "tokyo"),
        ("ガス", "tokyo"),
        ("ｶﾞｽ", "tokyo"),
        ("カス", "kyoto"),
        ('w3 w14 w15 w19 f14:w14 f15:w15 f19:"w19 wide"', "wide"),
        ("f18:w19 OR f3:w4", ""),
        (f'"{FILLER} lonely {FILLER}"', "markup"),
        (f'"{FILLER} heart"', ""),
        ("ภาษาไทย", "thai"),
        ("grosse cafés izmir lodz abc οδος", "accents"),
    ],
    ids=lambda value: value[-30:],
)
def test_what_is_found(find, query, expected):
    found = find(query, "t")
    keys = [list(RECORDS)[int(hit.fields["id"][2:])] for hit in found.hits]
    assert (sorted(keys), found.total) == (expected.split(), len(keys))


def test_ranking_paging_and_the_theme_filter(find):
    pages = [find("spam", page=page) for page in (1, 2, 3, 4, 10**17)]
    assert [page.total for page in pages] == [25] * 5
    counts = [hit.fields["body"].count("spam") for page in pages for hit in page.hits]
    assert counts == list(range(25, 0, -1))
    assert (find("spam", "t").total, find("spam", "many").total) == (0, 25)


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        ("设计 python", ["设计", "Python"]),
        ("grosse cafes izmir abc", ["Große", "Cafés", "İzmir", "ＡＢＣ"]),
        ('"old arch" the', ["the", "old arch", "the"]),
        ("lonely heart", ["lonely", "heart"]),
    ],
)
def test_highlights(find, query, marked):
    [hit] = find(query).hits
    pieces = list(hit.snippet.pieces())
    assert [text for text, is_marked in pieces if is_marked] == marked
    assert "".join(text for text, _ in pieces) == hit.snippet.text
    assert len(hit.snippet.text) <= 202


PARTS = [
    '"',
    ":",
    "-",
    "(",
    ")",
    "*",
    "\\",
    " ",
    "OR",
    "AND",
    "title",
    "unit.price",
    "\0",
    "\udc80",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=3), max_size=8).map("".join))
def test_no_query_is_an_error(find, noise):
    assert {hit.theme for hit in find(noise, "t").hits} <= {"t"}
    assert find(f"job170 {noise}").total <= find("job170").total or "OR" in noise


def test_a_long_query_is_refused(find):
    assert find("设" * 1365).total == 0
    with pytest.raises(BadInput, match="MARSHAL_LIMIT_SEARCH_BYTES"):
        find("设" * 1366)
