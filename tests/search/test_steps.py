"""uploadResult and indexHarvest, with and without a server."""

import shutil
from io import BytesIO
from zipfile import ZipFile

import pytest

from marshal_crawl.demo.server import demo_site
from tests.schedule.board import step, thread, write, write_crontab
from tests.support.commands import ROOT, Product, wait_until
from tests.support.site import Reply
from tests.support.web import ACCOUNT, PASSWORD, WebServer, basic

THEME = """start = ["{url}"]
each = "li"
key = ["name"]
next_page = "a::attr(href)"
options = "{options}"
[fields]
name = "b"
colour = "i"
"""


class Shelf:
    """Forty things, ten to a page."""

    def __init__(self, product, serve, options=""):
        self.colours = dict.fromkeys(range(40), "plain")
        self._product = product
        url = serve({"*": self._answer}).url("/0")
        write(product.folder / "themes/thing.toml", THEME.format(url=url, options=options))

    def _answer(self, request):
        page = int(request.path[1:])
        shown = list(self.colours.items())[page * 10 :][:10]
        more = f'<a href="/{page + 1}">' if page < 3 else ""
        return "".join(f"<li><b>thing {n}</b><i>{colour}</i>" for n, colour in shown) + more

    def round(self, url=None, status=0, password=PASSWORD, env=None):
        to = {"sliceSearchLoc": url, "account": ACCOUNT, "password": password} if url else {}
        steps = [step(name, theme="thing") for name in ("renewClue", "crawl")]
        steps += [step(name, theme="thing", **to) for name in ("uploadResult", "indexHarvest")]
        write_crontab(self._product, thread("t", *steps, period=60))
        log = self._product.run("schedule", "--once", status=status, env=env).stderr
        assert password not in log
        return log


def colours(hits):
    return sorted((int(hit["fields"]["name"][6:]), hit["fields"]["colour"]) for hit in hits)


def test_the_projects_crontab_needs_no_server(product):
    shutil.copy(ROOT / "crontab.xml", product.folder)
    with demo_site() as url:
        for theme in ROOT.glob("themes/*.toml"):
            text = theme.read_text("utf-8").replace("http://127.0.0.1:8765/", url)
            write(product.folder / "themes" / theme.name, text)
        product.run("schedule", "--once")
    [hit] = product.run("search", 'title:"map the harbour"').rows
    assert (hit["theme"], hit["fields"]["budget"]) == ("project", 12500)
    assert len(product.run("search", "harbour", "--theme", "project_list").rows) == 4
    assert "Did you mean" in product.run("search", "x", "--theme", "projct", status=1).stderr


@pytest.mark.sqlite_only
def test_the_local_index_follows_changes_and_a_replaced_store(product, serve):
    shelf = Shelf(product, serve)
    shelf.round()
    shelf.colours[7] = "teal"
    del shelf.colours[39]
    shelf.round()
    assert colours(product.run("search", "thing", "--limit", 99).rows) == [*shelf.colours.items()]
    for file in product.folder.glob("marshal.db*"):
        if file.is_file():
            file.unlink()
    shelf.colours = dict.fromkeys(range(100, 145), "new")
    shelf.round()
    found = colours(product.run("search", "thing", "--limit", 99).rows)
    assert found == [*shelf.colours.items()][:40]


def test_a_server_gets_what_it_lacks(product, elsewhere, serve):
    shelf, server = (
        Shelf(product, serve, "username=ann;password=x"),
        WebServer(elsewhere, "--public-search"),
    )

    def found():
        return colours(server.search("thing", basic(), limit=99)["hits"])

    assert "401. Check the step's account" in shelf.round(server.url, 1, password="wrong-one")
    assert "Sent 4 result files" in shelf.round(server.url)
    assert found() == [*shelf.colours.items()]
    assert server.search("thing")["total"] == 0
    server.close()
    backup = elsewhere.store.read_bytes()

    shelf.colours[12] = "teal"
    del shelf.colours[39]
    assert "gave no answer" in shelf.round(server.url, status=1)
    server = WebServer(elsewhere, port=server.port)
    assert "Sent 2 result files" in shelf.round(server.url)
    assert found() == [*shelf.colours.items()]
    server.close()

    elsewhere.store.write_bytes(backup)
    server = WebServer(elsewhere, port=server.port)
    assert (12, "plain") in found()
    assert "had lost" in shelf.round(server.url)
    assert found() == [*shelf.colours.items()]
    server.close()


def test_only_confirmed_batches_count_as_sent(product, serve):
    statuses, names = [200, 503], []

    def upload(request):
        if (status := statuses.pop(0) if statuses else 200) == 200:
            names.append(ZipFile(BytesIO(request.body)).namelist())
        return Reply("Fine", status)

    other = serve({"/s/upload/thing": upload, "/s/index/thing": Reply(status=202)})
    shelf, small = Shelf(product, serve), {"MARSHAL_LIMIT_UPLOAD_BYTES": "4000"}
    assert "answered 503" in shelf.round(other.url("/s"), status=1, env=small)
    shelf.round(other.url("/s"), env=small)
    assert "Sent 0 result files" in shelf.round(other.url("/s"), env=small)
    assert names == [[f"thing_1_{n}.xml" for n in pair] for pair in ((0, 1), (2, 3))]


def test_a_store_that_uploads_to_itself_has_each_record_once(product, serve):
    shelf, server = Shelf(product, serve), WebServer(product)
    shelf.round()
    assert wait_until(lambda: server.search("thing")["total"]) == 40
    shelf.round(server.url)
    assert server.search("thing")["total"] == 40
    server.close()


@pytest.mark.parametrize("step_name", ["indexHarvest", "renewClue"])
def test_a_server_that_crawls_what_it_was_sent_has_each_record_once(
    product, elsewhere, serve, step_name
):
    shelf, server = Shelf(product, serve), WebServer(elsewhere)
    shelf.round(server.url)
    assert server.search("thing")["total"] == 40
    shutil.copytree(product.folder / "themes", elsewhere.folder / "themes")
    steps = step("crawl", theme="thing"), step(step_name, theme="thing")
    write_crontab(elsewhere, thread("t", *steps, period=60))
    elsewhere.run("schedule", "--once")
    assert server.search("thing")["total"] == 40
    shelf.colours[7] = "teal"
    shelf.round(server.url)
    assert colours(server.search("thing", limit=99)["hits"]) == [*shelf.colours.items()]
    server.close()


def test_both_sides_on_postgresql(tmp_path, postgres_store, serve):
    product = Product(tmp_path, postgres_store)
    try:
        shelf, server = Shelf(product, serve), WebServer(product)
        shelf.round(server.url)
        shelf.colours[3] = "teal"
        shelf.round(server.url)
        assert colours(server.search("colour:teal")["hits"]) == [(3, "teal")]
        server.close()
        assert list((tmp_path / "indexes").glob("*/*/meta.json"))
        # As on another machine.
        other = {"MARSHAL_INDEXES": str(tmp_path / "other")}
        hits = product.run("search", "thing", "--theme", "thing", "--limit", 99, env=other).rows
        assert colours(hits) == [*shelf.colours.items()]
    finally:
        product.close()
