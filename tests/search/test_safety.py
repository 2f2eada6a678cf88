"""Who may do what on the web server."""

import socket

import pytest

from marshal_crawl.model.failed_sign_ins import FailedSignIns
from marshal_crawl.web.policy import Access, Policy
from tests.search.files import item, results
from tests.support.web import ADMINISTRATOR, PASSWORD, WebServer, basic


def test_actions_need_the_administrator(server):
    for path in ("/upload/t", "/index/t", "/no/such/path"):
        response = server.request("POST", path, results("t", item("a", text="x")))
        assert response.status == 401
        assert response.headers["WWW-Authenticate"].startswith("Basic ")
    assert server.post("/index/t").json()["known"] is False


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://evil.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Referer": "http://evil.test/127.0.0.1:{port}"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "evil.test:{port}", "Origin": "http://evil.test:{port}"}, 403),
        ({"Host": "localhost.evil.test"}, 403),
        ({"Host": "evil.test@localhost"}, 403),
        ({"Host": "[::1"}, 403),
        ({"Host": "LocalHost:{port}"}, 202),
        ({"Host": "[::1]:{port}"}, 202),
        ({"Origin": "http://127.0.0.1:{port}", "Sec-Fetch-Site": "same-origin"}, 202),
    ],
)
def test_forged_posts_and_foreign_hosts(server, headers, status):
    headers = {name: value.format(port=server.port) for name, value in headers.items()}
    response = server.post("/index/t", headers=headers)
    assert response.status == status
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert response.headers["X-Content-Type-Options"] == "nosniff"


def test_reading_is_open_on_loopback_only_while_no_password_is_set(product):
    server = WebServer(product, env={})
    assert server.get("/search?q=a").status == 200
    assert server.get("/search?q=a", {"Host": "evil.test"}).status == 403
    assert server.get("/search?q=a", {"X-Forwarded-For": "192.0.2.1"}).status == 401
    # A bare proxy_pass sends just such requests.
    server = WebServer(product)
    for path in ("/search?q=a", "/", "/data", "/download", "/threads"):
        assert server.get(path, {}).status == 401
    assert server.get("/search?q=a", {"X-Forwarded-For": "192.0.2.1"} | basic()).status == 200


def test_a_malformed_request_leaves_no_password_in_the_log(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as peer:
        peer.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nAuthorization : Basic c2VjcmV0\r\n\r\n")
        assert b" 400 " in peer.recv(100)
    assert "c2VjcmV0" not in server.log()


def test_public_search_and_failed_sign_ins(product):
    server = WebServer(product, "--public-search", "--allow-host", "Search.Example.org")
    outside = {"Host": "search.example.org"}
    assert server.get("/search?q=a", outside).status == 200
    assert server.get("/anything", outside).status == 401
    assert server.request("POST", "/index/t", None, outside).status == 401
    guesses = [basic(password=f"guess{n}") for n in range(8)]
    guesses += [basic(account="other"), {"Authorization": "Basic \xe9"}]
    assert [server.get("/search", guess).status for guess in guesses] == [401] * 10
    assert server.post("/index/t").status == 429
    assert server.get("/search?q=a", {}).status == 200
    server.close()
    assert PASSWORD not in server.log()


def test_there_is_no_default_password(product):
    server = WebServer(product, env={})
    response = server.post("/index/t", headers=basic("", ""))
    assert (response.status, "MARSHAL_PASSWORD" in response.json()["error"]) == (401, True)
    busy = product.run("web", "--port", server.port, env=ADMINISTRATOR, status=1)
    assert "Cannot listen" in busy.stderr
    server.close()
    # Refused before any socket is opened.
    assert "MARSHAL_PASSWORD" in product.run("web", "--host", "0.0.0.0", status=2).stderr


def test_beyond_loopback_everything_needs_the_password():
    def open_to_all(policy):
        return [access for access in Access if policy.is_open(access, is_from_afar=False)]

    assert open_to_all(Policy(is_loopback=False)) == [Access.ANYONE]
    assert open_to_all(Policy(False, public_search=True)) == [Access.ANYONE, Access.SEARCH]
    assert Policy(is_loopback=False).knows_host("192.0.2.1")
    assert not Policy(is_loopback=False).knows_host("evil.test")


def test_a_bar_is_by_address_and_ends_after_a_minute():
    now = 0
    failures = FailedSignIns(lambda: now)
    for number in range(10):
        failures.add(f"2001:db8::{number}")
    assert failures.is_barred("2001:db8::ffff")
    assert not failures.is_barred("2001:db8:1::1")
    now = 60
    assert not failures.is_barred("2001:db8::ffff")
