import asyncio
import gzip
import random
import tracemalloc
from base64 import b64encode
from pathlib import Path

import pytest

import marshal_crawl
from tests.support.site import Reply, redirect


def basic(pair):
    return "Basic " + b64encode(pair.encode()).decode()


@pytest.mark.parametrize(
    "body", [b"", b"a\r\n\0\xff", random.Random(1).randbytes(3_000_000)], ids=len
)
def test_both_files_go_byte_for_byte(serve, post, body):
    Path("body").write_bytes(body)
    site = serve({"/": lambda request: Reply(request.body[::-1])})
    assert post(site.url()) == body[::-1]
    [request] = site.requests
    assert (request.method, request.headers["Content-Type"]) == ("POST", "text/plain")
    assert "Authorization" not in request.headers
    assert "Expect" not in request.headers


@pytest.mark.parametrize(
    ("base", "path", "asked"),
    [
        ("", "", "/"),
        ("", "a/b", "/a/b"),
        ("/", "/a/b/", "/a/b/"),
        ("/api", "a", "/api/a"),
        ("/api/", "/a", "/api/a"),
        ("/api?k=1", "a?q=2", "/api/a?k=1&q=2"),
        ("/api", "?q=2", "/api?q=2"),
        ("", "日 x", "/%E6%97%A5%20x"),
        ("", "@other.test/", "/@other.test/"),
    ],
)
def test_path(site, post, base, path, asked):
    post(site.origin + base, path=path)
    assert site.paths() == [asked]


@pytest.mark.parametrize(
    "kind", ["text/html", "text/xml", "application/octet-stream", "a/b+json; charset=Shift_JIS"]
)
def test_content_type(site, post, kind):
    post(site.url(), content_type=kind)
    assert site.requests[0].headers.get_all("Content-Type") == [kind]


@pytest.mark.parametrize(
    "options",
    [
        {"content_type": "text/plain\r\nX-More: 1"},
        {"content_type": ""},
        {"path": "a\r\nb"},
        {"path": "https://other.test/"},
        {"timeout": 0},
        {"timeout": "soon"},
        {"proxy": "ftp://other.test"},
        {"username": "a:b"},
        {"password": "alone"},
    ],
    ids=str,
)
def test_a_bad_option_sends_nothing(site, failing, options):
    assert isinstance(failing(site.url(), "bad_option", **options), marshal_crawl.BadInput)
    assert not site.requests


def test_basic_authentication(site, post, monkeypatch):
    monkeypatch.setenv("MARSHAL_POST_PASSWORD", "from: variable")
    post(site.url(), username="änne")
    post(site.url(), username="u", password=" given ")
    post(site.url().replace("//", "//u:p%40ss@"))
    post(site.url())
    assert [request.headers["Authorization"] for request in site.requests] == [
        basic("änne:from: variable"),
        basic("u: given "),
        basic("u:p@ss"),
        None,
    ]


def test_proxy_by_option_and_by_variable(serve, site, post, monkeypatch):
    proxy = serve({"*": Reply("by proxy")})
    assert post("http://unknown.test/a", proxy=proxy.url().replace("//", "//u:p@")) == b"by proxy"
    [request] = proxy.requests
    assert (request.path, request.body) == ("http://unknown.test/a", b"question")
    assert request.headers["Proxy-Authorization"] == basic("u:p")
    monkeypatch.setenv("http_proxy", proxy.url())
    assert post(site.url()) == b"by proxy"
    assert post(site.url(), proxy="none") == b"answer"


@pytest.mark.parametrize("status", [302, 303])
def test_the_result_page_is_fetched_by_get(serve, post, status):
    moved = Reply("not this", status, {"Location": "/result", "Set-Cookie": "s=1"})
    site = serve({"/": moved, "/result": Reply("done")})
    assert post(site.url(), username="u", password="p") == b"done"
    second = site.requests[1]
    assert (second.method, second.body, second.headers["Content-Type"]) == ("GET", b"", None)
    assert (second.headers["Cookie"], second.headers["Authorization"]) == ("s=1", basic("u:p"))


def test_another_server_gets_no_password_and_never_the_file(serve, site, post, failing):
    first = serve({"/see": redirect(site.url(), 303), "/moved": redirect(site.url(), 307)})
    assert post(first.url("/see"), username="u", password="p") == b"answer"
    failing(first.url("/moved"), "redirect_refused", resend=True)
    [request] = site.requests
    assert (request.method, request.headers["Authorization"]) == ("GET", None)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_moved_address_gets_the_file_only_when_asked(serve, post, failing, status):
    site = serve({"/a": redirect("/a/", status), "/a/": lambda request: Reply(request.body)})
    assert site.url("/a/") in str(failing(site.url("/a"), "redirect_refused"))
    assert site.paths() == ["/a"]
    assert post(site.url("/a"), resend=True) == b"question"


def test_redirects_that_lead_nowhere(serve, failing):
    site = serve({"/loop": redirect("/loop"), "/file": redirect(Path("body").resolve().as_uri())})
    failing(site.url("/loop"), "redirect_refused")
    assert [request.method for request in site.requests] == ["POST", *["GET"] * 20]
    failing(site.url("/file"), "redirect_refused")


def test_a_public_server_cannot_redirect_inwards(serve, site, failing):
    proxy = serve({"*": redirect(site.url(), 303)})
    failing("http://unknown.test/", "redirect_refused", proxy=proxy.url())
    assert (len(proxy.requests), site.requests) == (1, [])


def test_any_status_saves_an_error_page(serve):
    site = serve({"/": Reply("fault", 500, type="text/xml")})
    posted = marshal_crawl.post(site.url(), Path("body"), Path("new/out"), any_status=True)
    assert (posted.status, posted.content_type, posted.size) == (500, "text/xml", 5)
    assert Path("new/out").read_bytes() == b"fault"


def test_a_compressed_answer_is_unpacked(serve, post, failing):
    packed, headers = gzip.compress(b"text" * 100), {"Content-Encoding": "gzip"}
    site = serve({"/": Reply(packed, 200, headers), "/cut": Reply(packed[:-9], 200, headers)})
    assert post(site.url()) == b"text" * 100
    failing(site.url("/cut"), "broken_answer")


def test_the_answer_may_replace_the_file_that_was_sent(site):
    marshal_crawl.post(site.url(), "body", "body")
    assert (site.requests[0].body, Path("body").read_bytes()) == (b"question", b"answer")


def test_inside_a_running_event_loop(site, post):
    async def notebook():
        return post(f"http://other.test:{site.port}/")

    assert asyncio.run(notebook()) == b"answer"


def test_a_large_answer_is_never_in_memory(serve):
    def pour(request):
        request.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        for _ in range(400):
            request.socket.sendall(bytes(100_000))

    site, send = serve({"/": pour}), marshal_crawl.post
    tracemalloc.start()
    try:
        assert send(site.url(), "body", "out").size == 40_000_000
        assert tracemalloc.get_traced_memory()[1] < 8_000_000
    finally:
        tracemalloc.stop()
        Path("out").unlink()
