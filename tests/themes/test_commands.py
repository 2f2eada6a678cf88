import json

import pytest

from marshal_crawl.demo.server import demo_site
from marshal_crawl.errors import BadInput
from marshal_crawl.themes.clue_urls import gather_urls
from tests.support.commands import ROOT, wait_until
from tests.support.site import Reply


def test_the_projects_own_themes_on_the_demo_site(themes, product):
    with demo_site() as url:
        for file in (ROOT / "themes").iterdir():
            themes.write(file.stem, file.read_text().replace("http://127.0.0.1:8765/", url))
        product.scrapy("theme", "-a", "theme=project_list", "-O", "list.jsonl")
        themes.crawl("project")
    assert len((product.folder / "list.jsonl").read_text().splitlines()) == 12
    assert product.run("export", "--theme", "project", "-o", "-").by_path()["/projects/2"] == {
        "title": "Digitise the railway posters",
        "summary": "The town archive wants help to digitise its railway posters.",
        "budget": 2500,
        "closes": "2030-01-15",
        "tags": ["digitise", "railway posters"],
        "Url": f"{url}projects/2",
    }


def test_a_failed_crawl_keeps_the_feed(board, product):
    board.site.routes["/list"] = Reply(status=404)
    feed = product.folder / "out.jsonl"
    feed.write_text("earlier")
    assert "404" in product.scrapy("theme", "-a", "theme=list", "-O", feed, status=1).stderr
    assert feed.read_text() == "earlier"
    refused = product.scrapy("theme", "-a", "theme=list", "-a", "dupRation=1", status=2)
    assert "Did you mean dupRatio" in refused.stderr


def test_interrupting_the_spider(themes, board, product):
    board.site.routes["/list?page=2"] = Reply(delay=60)
    process = product.start("crawl", "theme", "-a", "theme=list", "-O", "o.jsonl", module="scrapy")
    wait_until(lambda: board.site.count("/list?page=2"))
    process.terminate()
    process.communicate(timeout=50)
    assert process.returncode == 130 and not (product.folder / "o.jsonl").exists()
    assert len(themes.records("list")) == 5


def test_try(themes, board, product):
    text = (themes.folder / "list.toml").read_text()
    themes.write("list", text.replace("[fields]", '[fields]\nprice = "span.price"'))
    shown = product.run("theme", "try", "list").stdout
    assert "Records: 5" in shown and f"item  {board.site.url('/item/15')}" in shown
    assert f"Next page: {board.site.url('/list?page=2')}" in shown
    assert "Matched nothing: price (span.price)" in shown
    assert themes.states("item") == {}
    misfit = product.run("theme", "try", "item", board.site.url("/list"), "--json", status=1)
    assert json.loads(misfit.stdout)["matched_nothing"] == {"title": "h1"}


def test_add(themes, board, product):
    one, two = board.site.url("/item/1"), board.site.url("/item/2")
    (product.folder / "urls.txt").write_bytes(
        f"\ufeffURL\r\n{one}\r\n\r\n# Note\r\n {two}#a".encode()
    )
    assert "2 added" in product.run("theme", "add", "item", one, "urls.txt").stderr
    themes.crawl("item")
    assert sorted(themes.values("item", "title")) == ["Item 1", "Item 2"]


@pytest.mark.parametrize(
    "line", ["ftp://a.test/", "Title", "http://a.test/,http://b.test/", "http://u:s3cret@a.test/"]
)
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "urls.txt").write_text(f"http://a.test/\n{line}\n")
    with pytest.raises(BadInput, match="line 2") as error:
        gather_urls([str(tmp_path / "urls.txt")])
    assert "s3cret" not in str(error.value)


def test_a_missing_file_is_not_taken_for_a_host():
    with pytest.raises(BadInput, match="Cannot read lists/urls"):
        gather_urls(["lists/urls"])


def test_a_feed_has_attachments_as_base64(themes, serve, product):
    site = serve({"/": '<a href="/f"></a>', "/f": Reply(b"\xff\x00", type="application/zip")})
    themes.write("it", '[fields]\nfiles = { css = "a", type = "file", many = true }')
    product.scrapy("theme", "-a", "theme=it", "-a", f"url={site.url()}", "-O", "out.json")
    rows = json.loads((product.folder / "out.json").read_text())
    assert rows == [{"files": ["/wA="], "Url": site.url()}]


def test_a_preview_is_utf_8_under_any_code_page(serve, themes, product):
    site = serve({"/": '<meta charset="utf-8"><h1>日<svg><title>Icon</title></svg>本<p>語'})
    themes.write("page", f'start = "{site.url()}"\n[fields]\ntitle = "h1"')
    result = product.run("theme", "try", "page", "--json", env={"PYTHONIOENCODING": "cp1252"})
    assert result.rows[0]["records"][0]["title"] == "日本 語"


def test_a_theme_named_by_its_file(board, product):
    result = product.run("theme", "try", "themes/list.toml", status=2)
    assert "without its folder and ending: list." in result.stderr
