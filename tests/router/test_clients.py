"""`Client`, `query`, and the clients and codes of the docs."""

import re
import socket
import subprocess
import sys

import pytest

import marshal_crawl
from marshal_crawl.router.ops import NAMES
from marshal_crawl.router.protocol import Code
from tests.support.site import Reply, html
from tests.test_docs import read, table_rows

ROUTES = {
    "/": html("Höme", "/a", "/", body='<img src="/i.png">'),
    "/a": html("A"),
    "/i.png": Reply(b"\x89PNG\0", type="image/png"),
}


@pytest.mark.parametrize(("language", "program"), [("python", sys.executable), ("perl", "perl")])
def test_the_clients_of_the_docs(router, serve, product, language, program):
    [source] = re.findall(rf"```{language}\n(.*?)```", read("router.md"), re.DOTALL)
    command = [program, "-", str(router.port), serve(ROUTES).url()]
    result = subprocess.run(
        command, input=source, capture_output=True, encoding="utf-8", env=product.environment
    )
    assert (result.stdout, result.stderr) == ("Höme 2\nA 0\n", "")


def test_netcat(router):
    command = ["nc", "-N", "127.0.0.1", str(router.port)]
    result = subprocess.run(command, input=b'{"op": "tables"}\n', capture_output=True, check=True)
    assert len(result.stdout.splitlines()) == 8


def test_the_docs_list_every_code_and_op():
    assert set(table_rows(read("protocol.md"), "Code")) == set(Code)
    assert set(table_rows(read("protocol.md"), "Op")) == set(NAMES)


def test_bytes_and_options_as_keywords(router, serve):
    site = serve(ROUTES)
    with marshal_crawl.Client("127.0.0.1", router.port) as client:
        rows = client.rows("page-image", site.url(), ["Original"], header=['X-A: a;"b"', "X-B: c"])
        assert list(rows) == [{"Original": b"\x89PNG\0"}]
    assert site.requests[-1].headers["X-A"] == 'a;"b"'


def test_an_error_raises_and_an_incomplete_answer_warns(router, serve):
    site = serve(ROUTES | {"/a": None})
    with marshal_crawl.Client("127.0.0.1", router.port) as client:
        with pytest.raises(marshal_crawl.RouterError, match="Nope") as caught:
            list(client.rows("Nope", site.url()))
        assert caught.value.code == "unknown_table"
        with pytest.warns(marshal_crawl.IncompleteWarning, match="/a"):
            assert len(list(client.rows("Page", site.url(), retries=0))) == 2


def test_dropping_the_iterator_stops_the_query(router, serve):
    site = serve({"*": lambda request: html("", f"/{len(site.requests)}")})
    with marshal_crawl.Client("127.0.0.1", router.port) as client:
        next(client.rows("Page", site.url(), maxdepth=999_999))
        router.wait_until_idle()


def test_a_client_outlives_a_restart_of_the_router(start_router):
    router = start_router(MARSHAL_TOKEN="sesame")
    with marshal_crawl.Client("127.0.0.1", router.port, token="sesame") as client:
        before = list(client.ask(op="tables"))
        router.close()
        start_router("--port", router.port, MARSHAL_TOKEN="sesame")
        assert list(client.ask(op="tables")) == before


def test_the_query_command(router, serve, product):
    site = serve(ROUTES | {"/a": None})

    def query(*arguments, status=0):
        return product.run("query", *arguments, "--port", router.port, status=status)

    rows = query("Page-AHref", site.url(), "--url", site.url(), "--columns", "Href").rows
    assert rows == [{"Href": "/a"}, {"Href": "/"}]
    assert len(query("Page", site.url() + ";retries=0", status=3).rows) == 2
    assert "404" in query("Page", site.url("/gone"), status=1).stderr
    assert "maxDepth" in query("Page", site.url() + ";maxdeph=1", status=2).stderr


def test_no_router(product):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = product.run("query", "Page", "a.test", "--port", unused.getsockname()[1], status=1)
    assert "No answer from a router" in result.stderr
