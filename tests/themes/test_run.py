"""`theme run`, and a list joined with its details by the command, the export and Python."""

import csv
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import marshal_crawl
from marshal_crawl.errors import BadInput
from marshal_crawl.themes.loader import load_theme
from marshal_crawl.themes.rows import theme_rows
from tests.support.site import Reply


@pytest.mark.both_stores
def test_one_command_gives_list_and_details_in_one_row(board, themes, product):
    board.site.routes["/item/9"] = Reply(status=404)
    rows = product.run("theme", "run", "list", "--details").rows
    assert list(rows[0]) == ["link", "title", "Url"]
    assert [(row["link"], row["title"]) for row in rows] == [
        (board.site.url(f"/item/{n}"), None if n == 9 else f"Item {n}") for n in range(15, 0, -1)
    ]
    product.run("export", "--theme", "list", "--details", "--columns", "title", "-o", "a.csv")
    with (product.folder / "a.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[:3] == [["title"], ["Item 15"], ["Item 14"]]


def test_a_run_renews_and_a_held_one_replaces_no_file(board, themes, product):
    themes.crawl("list")
    themes.crawl("item")
    board.site.routes["/item/3"] = "<h1>Edited"
    product.run("theme", "run", "list", "--details", "-o", "a.jsonl")
    before = (product.folder / "a.jsonl").read_text()
    assert "Edited" in before
    board.site.routes["*"] = "<p>Redesigned"
    assert (
        "theme repair list" in product.run("theme", "run", "list", "-o", "a.jsonl", status=1).stderr
    )
    assert (product.folder / "a.jsonl").read_text() == before


def test_records_come_in_the_sites_order(board, themes):
    def numbers():
        _, rows = theme_rows(themes.db, load_theme(themes.folder, "list"))
        return [int(row["link"].rpartition("/")[2]) for row in rows]

    themes.crawl("list")
    for count, depth in ((17, 1), (19, -1), (19, -1)):
        board.count = count
        themes.again("list", depth=depth)
        assert numbers() == list(range(board.count, 0, -1))


def test_details_are_found_as_their_clues_were(themes, serve):
    links = '<li><a href="/a?id=1&from=x#top">A</a><li><a href="/b">B</a><li><a>C</a>'
    site = serve({"/": links, "/a?id=1": "<p>one<p>two", "/b": "<p>three"})
    themes.write(
        "list",
        f'''start = "{site.url()}"\neach = "li"\noptions = "keys=id"
        clues = [{{ theme = "item", css = "a::attr(href)" }}]
        [fields]\nname = "a"\nlink = {{ css = "a", type = "url" }}''',
    )
    themes.write("item", 'each = "p"\n[fields]\nName = "p"')
    themes.crawl("list")
    themes.crawl("item")
    _, rows = theme_rows(themes.db, load_theme(themes.folder, "list"), details=True)
    found = [(row["name"], row["item_Name"]) for row in rows]
    assert found == [("A", "one"), ("A", "two"), ("B", "three"), ("C", None)]
    with pytest.raises(BadInput, match="no details"):
        theme_rows(themes.db, load_theme(themes.folder, "item"), details=True)


@pytest.mark.sqlite_only
def test_python_reads_records_and_leaves_the_callers_lock_alone(board, themes, product):
    themes.crawl("list")
    themes.crawl("item")
    themes.db.close()
    with closing(sqlite3.connect(product.store, isolation_level=None)) as own:
        own.execute("BEGIN IMMEDIATE")
        rows = list(marshal_crawl.records("list", details=True, themes=themes.folder))
        write = (
            f"import sqlite3; sqlite3.connect({str(product.store)!r}, 0).execute('BEGIN IMMEDIATE')"
        )
        other = subprocess.run(
            [sys.executable, "-c", write], capture_output=True, text=True, check=False
        )
    assert [row["title"] for row in rows] == [f"Item {n}" for n in range(15, 0, -1)]
    assert "locked" in other.stderr
