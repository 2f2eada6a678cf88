"""Writing and editing a theme's file, and crawling the kinds of paging that it can name."""

import json
import re
from dataclasses import replace

import pytest

from marshal_crawl.model.themes.theme import ClueRule, Extraction, Field, FieldType, Selector
from marshal_crawl.themes.loader import load_theme
from marshal_crawl.themes.writer import edited_text, theme_text
from tests.support.site import Reply


def test_a_written_theme_reads_back_the_same(themes):
    fields = (
        Field("title", Selector('a[title="it\'s"]')),
        Field("größe", Selector("string(.)", True), regex=re.compile(r"(\d+)\s"), watch=False),
        Field("spend", Selector("b", column=2), FieldType.NUMBER, decimal=",", required=True),
        Field("day", Selector(json='"@id"'), FieldType.DATE, format="%d.%m.%Y", many=True),
    )  # fmt: skip
    clue = ClueRule("t", Field("clues for t", Selector("a"), FieldType.URL, many=True))
    extraction = Extraction(Selector("//tr", True), fields, None, (clue,), Selector(header="Link"))
    start = ("http://a.test/1", "http://a.test/2")
    themes.write("t", theme_text(extraction, start=start, key=["title"], comment="One\nTwo"))
    theme = load_theme(themes.folder, "t")
    assert (theme.extraction, theme.start, theme.key) == (extraction, start, ("title",))


def test_an_edit_keeps_comments_and_spelling(themes):
    text = """# Ours
Each = "li"  # a card
[fields]
a = "b"  # short
same   =  {css='i'}
[fields.long]
# why
CSS = "u"
required = true  # always
"""
    themes.write("t", text)
    old = load_theme(themes.folder, "t").extraction
    first, same, last = old.fields
    fields = (replace(first, selector=Selector("em")), same, replace(last, selector=Selector("s")))
    edited = edited_text(text, old, replace(old, each=Selector("p"), fields=fields))
    assert edited == text.replace('"li"', '"p"').replace('"b"', '"em"').replace('"u"', '"s"')


@pytest.mark.parametrize(
    ("paging", "last"), [(Selector(header="Link"), 3), (Selector(parameter="page"), 4)]
)
def test_paging_with_no_link_on_the_page(themes, serve, paging, last):
    def answer(request):
        page = int(request.path.partition("=")[2] or 1)
        links = f'</>; rel="first", </?page={page + 1}>; rel="{"next" if page < 3 else "help"}"'
        body = json.dumps([{"n": page}])
        return Reply(body, 200 if page <= 3 else 400, {"Link": links}, "application/json")

    site = serve({"*": answer})
    fields = (Field("n", Selector(json="n"), FieldType.NUMBER),)
    extraction = Extraction(Selector(json="@"), fields, next_page=paging)
    themes.write("t", theme_text(extraction, start=[site.url("/")]))
    themes.crawl("t")
    assert themes.values("t", "n") == [1, 2, 3]
    assert (themes.states("t"), len(site.paths())) == ({"extracted": 1}, last)
