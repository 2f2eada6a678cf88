"""Bad requests, and what a request may not do."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marshal_crawl.model.options import SPECS
from marshal_crawl.router.connection import Lines
from tests.support.site import html

# No name resolves in the tests, so nothing is fetched even if a request is wrongly let through.
QUERY = {"table": "Page", "connection": "site.test"}


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"{", "bad_json"),
        (b'{"table": "\xff"}', "bad_json"),
        (b"[" * 100_000, "bad_json"),
        (b'{"id": ' + b"[" * 500 + b"]" * 500 + b"}", "bad_request"),
        (b"[1]", "bad_request"),
        (b"x" * (2**20 + 1), "line_too_long"),
        (b"x" * 2**23, "line_too_long"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_bad_line_gets_one_error_and_the_connection_goes_on(router, line, code):
    peer = router.connect()
    peer.socket.sendall(line + b"\n")
    assert peer.answer().code == code
    assert peer.ask(id=1, op="tables").rows


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ({"table": "Nope", "connection": None}, "unknown_table", "Nope"),
        ({"op": "tabels"}, "unknown_op", "tables"),
        ({"op": "__init__"}, "unknown_op", "op"),
        ({"columns": ["Titel"]}, "unknown_column", "Title"),
        ({"where": {"Titel": ""}}, "unknown_column", "Title"),
        ({"colums": ["Url"]}, "bad_request", "columns"),
        ({"connection": None}, "bad_request", "connection"),
        ({"limit": -1}, "bad_request", "limit"),
        ({"limit": True}, "bad_request", "limit"),
        ({"source": "cache"}, "bad_request", "store"),
        ({"after": "0.0"}, "bad_request", "store"),
        ({"after": "x", "source": "store"}, "bad_request", "cursor"),
        ({"where": {"Depth": "deep"}}, "bad_request", "integer"),
        ({"where": {"Url": "https://other.test/"}}, "off_site", "site.test"),
        ({"where": {"Url": "file:///page.html"}}, "bad_request", "http"),
        ({"connection": "file:///page.html"}, "bad_connection", "http"),
        ({"connection": "site.test;maxdeph=2"}, "bad_connection", "maxDepth"),
        ({"connection": "site.test;username=a;password=${PATH}"}, "bad_connection", "environment"),
        ({"connection": "site.test;header=X: ${PATH}"}, "bad_connection", "environment"),
        ({"connection": "site.test;max_connections_per_host=999"}, "bad_connection", "LIMIT"),
        ({"connection": "site.test;max_page_size=99999999"}, "bad_connection", "LIMIT"),
        ({"connection": "site.test;timeout=99999"}, "bad_connection", "LIMIT"),
        ({"connection": "site.test;delay=9999999"}, "bad_connection", "LIMIT"),
    ],
)
def test_errors_name_their_cause(router, keys, code, words):
    answer = router.ask(id="mine", **QUERY | keys)
    assert (answer.end["id"], answer.code) == ("mine", code)
    assert words in answer.end["error"]["message"]


def test_no_type_of_value_is_an_internal_error(router):
    peer = router.connect()
    keys = "op table connection columns where source limit after heartbeat token target"
    for key in keys.split():
        for value in (0, -1.5, 1e300, True, "", "\0", [], [[]], [1], {}, {"Url": []}, {"Url": 1}):
            answer = peer.ask(**QUERY | {"source": "store", key: value})
            assert "internal_error" not in str(answer.end), (key, value)


def test_byte_order_mark_crlf_and_blank_lines(router):
    peer = router.connect()
    peer.socket.sendall(
        b'\xef\xbb\xbf{"id": 1, "op": "tables"}\r\n\r\n{"id": 2, "op": "tables"}\r\n'
    )
    assert [len(answer.rows) for answer in peer.answers(2).values()] == [7, 7]


def test_a_line_of_exactly_the_limit(router):
    peer = router.connect()
    peer.socket.sendall(b'{"op": "tables"}'.ljust(2**20) + b"\r\n")
    assert peer.answer().rows


@given(st.lists(st.sampled_from([b"{}", b"\n", b"\r\n", b"a", b" "])))
def test_lines_do_not_depend_on_how_the_bytes_arrive(parts):
    lines, taken = Lines(), []
    for part in [*parts, b"\n"]:
        lines.feed(part)
        taken += iter(lines.take, None)
    assert taken == [line.strip() for line in b"".join(parts).split(b"\n") if line.strip()]


@pytest.mark.parametrize("path", ["/", "/" + "x" * 1_500_000], ids=["short", "past the limit"])
def test_an_http_request_is_refused_before_its_body(router, serve, path):
    site = serve({"/": html("Home")})
    body = json.dumps({"table": "Page", "connection": site.url()})
    peer = router.connect()
    peer.socket.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\n\r\n{body}\n".encode())
    assert peer.answer().code == "http_refused"
    assert peer.read() is None
    router.wait_until_idle()
    assert not site.requests


def test_the_token(start_router):
    router = start_router(MARSHAL_TOKEN="sésame")
    for token in (None, "", "sesame", 1):
        assert router.ask(op="tables", token=token).code == "unauthorized"
    assert router.ask(op="tables", token="sésame").rows


def test_guessing_the_token_is_cut_off(start_router):
    router = start_router(MARSHAL_TOKEN="sesame")
    working, guessing = router.connect(), router.connect()
    assert working.ask(op="tables", token="sesame").rows
    for n in range(12):
        guessing.send(id=n, op="tables", token=f"guess{n}")
    codes = [answer.code for _, answer in sorted(guessing.answers(12).items())]
    assert codes == ["unauthorized"] * 10 + ["too_many_sign_ins"] * 2
    assert router.ask(op="tables", token="sesame").code == "too_many_sign_ins"
    assert working.ask(op="tables", token="sesame").rows
    assert "guess" not in router.log()


def test_beyond_loopback_needs_a_token(product):
    assert (
        "MARSHAL_TOKEN" in product.run("serve", "--host", "0.0.0.0", "--port", 0, status=2).stderr
    )


def test_a_port_in_use(router, product):
    assert "Cannot listen" in product.run("serve", "--port", router.port, status=1).stderr


def test_public_only_keeps_requests_and_their_proxies_from_private_addresses(start_router, serve):
    site = serve({"*": html("Inside")})
    router = start_router("--public-only")
    for connection in (site.url(), f"http://site.test;proxy={site.origin}"):
        for table in ("Page", "Page-Meta"):
            answer = router.ask(table=table, connection=connection)
            assert "private address" in answer.end["error"]["message"]
    assert not site.requests


def test_a_requests_proxy_is_used(start_router, serve):
    proxy = serve({"http://site.test/": html("By proxy")})
    router = start_router(MARSHAL_HOSTS="proxy.test=127.0.0.1,*=")
    answer = router.ask(table="Page", connection=f"http://site.test;proxy=proxy.test:{proxy.port}")
    assert answer.column("Title") == ["By proxy"]


def test_every_option_says_whether_a_request_may_give_it():
    assert [spec.name for spec in SPECS.values() if spec.remote is None] == []


@pytest.mark.parametrize("option", ["cookies=jar.txt", "extract=fields.toml", "process=own:step"])
def test_options_that_read_a_file_or_run_code(router, option):
    answer = router.ask(table="documents", connection=f"site.test;{option}")
    assert answer.code == "bad_connection"
    assert "cannot give" in answer.end["error"]["message"]


def test_a_pattern_that_would_backtrack_for_years_does_not_stall_the_router(router, serve):
    site = serve({"/": html("Home", body="a" * 100 + "!")})
    answer = router.ask(table="Page", connection=site.url() + ";store_with_matching_content=(a+)+$")
    assert answer.column("Url") == []
