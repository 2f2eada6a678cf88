import select
import socket
import ssl

import pytest
import trustme

from tests.support.site import Reply, html, redirect


def test_every_redirect_ends_in_a_row(serve, product):
    other = serve({"*": ""}, host="127.0.0.2")
    site = serve(
        {
            "/robots.txt": Reply("User-agent: *\nDisallow: /closed", type="text/plain"),
            "/": html("", "/off", "/cookie", "/loop", "/a", "/b", "/file", "/bad", "/to-closed"),
            "/off": redirect(other.url()),
            "/cookie": lambda request: (
                html("In")
                if request.headers["Cookie"] == "seen=1"
                else redirect("/cookie", **{"Set-Cookie": "seen=1"})
            ),
            "/loop": redirect("/loop"),
            "/a": redirect("/dir/é".encode().decode("latin-1"), 301),
            "/b": redirect("/dir/%C3%A9#part", 308),
            "/dir/%C3%A9": html("Target", "leaf"),
            "/file": redirect("file:///etc/passwd"),
            "/bad": redirect("http://[bad"),
            "/to-closed": redirect("/closed"),
        }
    )
    rows = product.harvest(site.url(), status=3).by_path()
    assert {path: row["StatusCode"] for path, row in rows.items()} == {
        **dict.fromkeys(["/", "/cookie", "/a", "/b"], 200),
        **dict.fromkeys(["/off", "/file", "/bad", "/to-closed"], 302),
        "/loop": None,
        "/dir/leaf": 404,
    }
    assert other.url() in rows["/off"]["Error"]
    assert "loop" in rows["/loop"]["Error"]
    assert "robots.txt" in rows["/to-closed"]["Error"]
    assert rows["/a"]["ResponseUrl"] == rows["/b"]["ResponseUrl"] == site.url("/dir/%C3%A9")
    assert other.requests == []
    assert site.count("/closed") == 0


def test_a_start_url_that_leaves_the_site_fails_with_the_reason(serve, product):
    other = serve({"*": ""}, host="127.0.0.2")
    site = serve({"/": redirect(other.url())})
    result = product.harvest(site.url(), status=1)
    assert f"off the site, to {other.url()}" in result.stderr
    assert [row["StatusCode"] for row in product.export("Page")] == [302]
    assert other.requests == []


def test_a_start_url_may_move_to_its_www_twin(serve, product):
    def answer(request):
        host = request.headers["Host"]
        is_twin = host.startswith("www.")
        return html("", "/a") if is_twin else redirect(f"http://www.{host}{request.path}")

    site = serve({"*": answer})
    hosts = {"MARSHAL_HOSTS": "site.test=127.0.0.1,www.site.test=127.0.0.1,*="}
    rows = product.harvest(f"http://site.test:{site.port}", env=hosts).rows
    assert rows[1]["Url"] == f"http://www.site.test:{site.port}/a"


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    return authority


def tls(authority, name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(context)
    return context


def test_certificates_are_verified(serve, product, authority):
    right = serve({"/": html("Safe")}, tls=tls(authority, "127.0.0.1"))
    wrong_name = serve({"/": html("Safe")}, tls=tls(authority, "other.test"))
    trusting = {"SSL_CERT_FILE": "authority.pem"}
    for site, env in ((right, {}), (wrong_name, trusting)):
        errors = product.harvest(site.url(), env=env, status=1).stderr
        assert "certificate was refused" in errors
        assert ("SSL_CERT_FILE" in errors) == (site is right)
        assert site.requests == []
    assert product.harvest(f"127.0.0.1:{right.port}", env=trusting).rows[0]["Title"] == "Safe"


def test_a_move_to_https_keeps_the_site_and_credentials_never_go_back(serve, product, authority):
    secure = serve({"*": html("", "/a", "http://site.test/plain")}, tls=tls(authority, "site.test"))
    # A proxy stands in for ports 80 and 443.
    proxy = serve(
        {
            "http://site.test/": redirect("https://site.test/"),
            "http://site.test/plain": html("Plain"),
            "site.test:443": lambda request: tunnel(request.socket, secure),
        }
    )
    connection = f"http://site.test;proxy={proxy.origin};username=u;password=p;delay=0"
    rows = product.harvest(connection, env={"SSL_CERT_FILE": "authority.pem"}).rows
    assert [(row["Url"], row["StatusCode"]) for row in rows] == [
        ("http://site.test/", 200),
        ("https://site.test/a", 200),
        ("http://site.test/plain", 200),
    ]
    assert all(request.headers["Authorization"] for request in secure.requests)
    [plain] = [request for request in proxy.requests if request.path.endswith("/plain")]
    assert plain.headers["Authorization"] is None


def tunnel(client, site):
    with socket.create_connection((site.host, site.port)) as server:
        client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        while True:
            for ready in select.select([client, server], [], [])[0]:
                if not (data := ready.recv(65536)):
                    return
                (server if ready is client else client).sendall(data)
