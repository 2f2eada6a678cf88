"""Main content, Markdown, what is ignored, and a file for each document."""

import csv

import pytest

import marshal_crawl
from marshal_crawl.errors import BadInput
from marshal_crawl.extract.content import ContentReader
from marshal_crawl.extract.html import Html
from marshal_crawl.extract.text import Text
from marshal_crawl.extract.visible import on_one_line
from marshal_crawl.model.job import read_job
from marshal_crawl.model.options import Options
from marshal_crawl.model.tables import DOCUMENTS, PAGE
from tests.support.pdfs import pdf
from tests.support.site import html

STORY = "The river rose in the night, and by morning the old bridge was closed to all traffic. "
ARTICLE = f"""<title>Flood</title><nav><a href=/>Home</a> <a href=/shop>Shop</a></nav>
    <article><h1>Flood</h1><p>{STORY * 3}<p>See <a href=../map>the map</a> for more. {STORY}
    <p hidden>Unseen<script>var unseen</script><p class=ad>Buy boots. {STORY}<p>Read 41 times
    <h2>Levels</h2><table><tr><th>Day<th>Metres<tr><td>Monday<td>4</table>
    <pre><code>level = 4\n  rising</code></pre></article><footer>Copyright</footer>"""


def content(page, **options):
    parsed = Html(Text(page.encode(), "utf-8", "http://a.test/"), "http://a.test/news/flood")
    return ContentReader(Options(**options)).of_page(parsed.utf8, parsed)


@pytest.mark.parametrize("form", [{}, {"markdown": True}, {"retrieve_as_html": True}])
def test_main_content_has_the_article_alone(form):
    main = content(ARTICLE, content="main", **form)
    assert STORY.strip() in main and "Monday" in main
    assert not any(word in main for word in ("Shop", "Copyright", "nseen"))
    assert ("<p>" in main) == ("retrieve_as_html" in form)


@pytest.mark.parametrize("part", ["all", "main"])
def test_markdown_keeps_headings_links_tables_and_code(part):
    text = content(ARTICLE, content=part, markdown=True)
    for wanted in ("## Levels", "[the map](http://a.test/map)", "| Monday | 4 |", "4\n  rising"):
        assert wanted in text
    assert ("Copyright" in text) == (part == "all") and "nseen" not in text


@pytest.mark.parametrize("tag", ["main", "article"])
def test_a_short_article_keeps_its_form(tag):
    post = "<h2>Closed</h2><p>The bridge is closed until further notice.<ul><li>Cars<li>Buses</ul>"
    text = content(f"<header>Gazette</header><{tag}>{post}</{tag}>", content="main", markdown=True)
    assert text == "## Closed\n\nThe bridge is closed until further notice.\n\n- Cars\n- Buses"


@pytest.mark.parametrize("form", [{}, {"markdown": True}, {"retrieve_as_html": True}])
def test_a_forums_post_is_given_once_and_a_refrain_as_often_as_it_stands(form):
    post = f'<h1>Flood</h1><div class="comments_list"><p>{STORY * 3}<p>Later: {STORY}</div>'
    assert content(post, content="main", **form).count(STORY.strip()) == 4
    song = "".join(f"<p>Verse {n} tells of it. {STORY * 2}<p>{STORY}" for n in range(4))
    assert content(f"<article>{song}</article>", content="main", **form).count(STORY.strip()) == 12


def test_equal_tables_keep_their_rules():
    table = f"<p>{STORY * 3}<table><tr>{'<th>Day' * 12}<tr>{'<td>4' * 12}</table><p>* * *"
    text = content(f"<article>{table * 3}</article>", content="main", markdown=True)
    assert text.count("|---" * 12) == 3


def test_an_article_beside_a_misplaced_main_is_found():
    page = f"<main>Welcome</main><article><p>{STORY * 8}</article>"
    assert STORY in content(page, content="main")


def test_python_takes_the_options(serve, product):
    site = serve({"/": html("Home", body="<h1>Rain</h1>")})
    rows = marshal_crawl.rows("documents", f"{site.url()};markdown=true", store=product.store)
    assert [row["Content"] for row in rows] == ["# Rain"]


@pytest.mark.parametrize("markdown", [False, True])
@pytest.mark.parametrize("page", ["<footer>Closed</footer>", "<div>" * 3000 + "Closed"])
def test_a_page_with_no_main_content_gives_all_that_it_has(page, markdown):
    assert content(page, content="main", markdown=markdown) == "Closed"


@pytest.mark.parametrize(
    ("table", "options"), [(PAGE, "markdown=true"), (DOCUMENTS, "markdown=1;retrieve_as_html=1")]
)
def test_options_that_could_have_no_effect_are_refused(table, options):
    with pytest.raises(BadInput, match="markdown"):
        read_job(table, [("connection", f"a.test;{options}")])


def test_a_folder_has_a_file_for_each_document_without_what_is_ignored(serve, product, tmp_path):
    pages = {
        "/flood": ARTICLE,
        "/again": html("FLOOD", body="Again"),
        "/odd": html("../../CON: a/b?", body="Odd"),
        "/fees.pdf": pdf("Fees\nRead 7 times"),
    }
    site = serve({"/": html("", *pages), **pages})
    options = r"content=main;markdown=true;ignore=.ad;ignore_text=Read \d+ times"
    product.run("documents", f"{site.url()};{options};maxDepth=2", "-o", f"{tmp_path}/out/")
    with (tmp_path / "out/manifest.csv").open(encoding="utf-8-sig") as manifest:
        names = {row["Url"]: row["File"] for row in csv.DictReader(manifest)}
    assert list(names) == [site.url(path) for path in ("/", *pages)]
    assert list(names.values()) == ["index.md", "Flood.md", "FLOOD (2).md", "CON a b.md", "fees.md"]
    files = {file.name: file.read_text() for file in (tmp_path / "out").iterdir()}
    assert files["fees.md"] == "Fees" and "## Levels" in files["Flood.md"]
    assert not any(word in files["Flood.md"] for word in ("boots", "41 times", "Shop"))
    product.run("export", "documents", "-o", f"{tmp_path}/again/")
    assert {file.name: file.read_text() for file in (tmp_path / "again").iterdir()} == files


def test_a_folder_lists_the_columns_that_a_function_adds(serve, product, tmp_path):
    (tmp_path / "parts.py").write_text(
        "def split(document):\n"
        "    return [document | {'Content': word, 'File': 1} for word in ('x', 'y')]"
    )
    site = serve({"/": html("Home")})
    process = f"{tmp_path}/parts.py:split"
    product.run("documents", site.url(), "--process", process, "-o", f"{tmp_path}/out/")
    assert (tmp_path / "out/Home (2).txt").read_text() == "y"
    assert "File_,Url,Title,File" in (tmp_path / "out/manifest.csv").read_text()


def test_a_long_text_is_folded_as_a_short_one_is():
    text = "".join(f"{chr(code)}a{chr(code)} " for code in range(128))
    for each in (text * 3, f" {text * 3}é\xa0"):
        assert on_one_line(each) == " ".join(each.split())
