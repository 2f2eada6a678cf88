"""Harvested pages, by the command, the router and HTTP."""

import re
import shutil

import pytest

from tests.support.router import Peer
from tests.support.site import Reply
from tests.support.web import ADMINISTRATOR, WebServer, basic

HOME = '<title>Home</title><a href="/a">a</a> <a href="/b">b</a> <a href="/c">c</a>'


def paths(hits):
    return sorted("/" + hit["url"].split("/", 3)[3] for hit in hits)


@pytest.mark.sqlite_only
def test_the_index_follows_harvests(product, serve):
    pages = {
        "/": HOME,
        "/a": "<title>Otters</title><p>A river otter.<script>hiddenword</script>",
        "/b": "<p>A river &lt;b&gt;barge.",
        "/c": Reply(status=500, body="river trouble"),
    }
    site = serve({"*": lambda request: pages.get(request.path, Reply(status=404, body="river"))})
    connection = site.url("/") + ";retries=0"
    product.run("harvest", connection, status=None)
    assert paths(product.run("search", "river").rows) == ["/a", "/b"]
    assert paths(product.run("search", "river", "-horse", "-otter").rows) == ["/b"]
    assert "--theme?" in product.run("search", "river", "--them", "x", status=2).stderr
    [hit] = product.run("search", "title:otters", "river").rows
    assert (hit["theme"], hit["fields"]) == (None, {"Title": "Otters"})
    assert (hit["snippet"], hit["highlights"]) == ("A river otter.", [[2, 7]])

    pages["/a"] = "<title>Otters</title><p>A sea otter."
    pages["/c"] = "<p>A river at last."
    del pages["/b"]
    product.run("harvest", connection + ";fresh=true")
    assert paths(product.run("search", "river OR hiddenword").rows) == ["/c"]

    index = product.folder / "marshal.db-index"
    next(index.glob("*/meta.json")).write_text("{damaged")
    assert paths(product.run("search", "otter").rows) == ["/a"]
    shutil.rmtree(index)
    product.run("search", "--rebuild")
    assert paths(product.run("search", "otter OR river").rows) == ["/a", "/c"]


def test_pages_fetched_with_credentials_need_the_administrator_or_the_token(product, serve):
    site = serve({"/open": "<p>Quarterly figures", "/closed": "<p>Quarterly secrets"})
    product.run("harvest", site.url("/open"))
    product.run("harvest", site.url("/closed") + ";username=ann;password=x")

    for token, expected in (("", ["/open"]), ("t0ken", ["/closed", "/open"])):
        env = ADMINISTRATOR | {"MARSHAL_TOKEN": token}
        server = WebServer(
            product, "--web", "--web-port", 0, "--public-search", command="serve", env=env
        )
        router = Peer(int(re.search(r"listens on .*:(\d+)", server.log())[1]))
        answer = router.ask(op="search", q="quarterly", token=token)
        assert (paths(answer.rows), answer.end["total"]) == (expected, len(expected))
        assert router.ask(op="search", q="x", page=0, token=token).code == "bad_request"
        router.close()
        assert paths(server.search("quarterly")["hits"]) == ["/open"]
        assert server.search("secrets")["total"] == 0
        assert paths(server.search("quarterly", basic())["hits"]) == ["/closed", "/open"]
        server.close()
