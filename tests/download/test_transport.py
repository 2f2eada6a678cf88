"""Slow answers and untidy TLS, which a browser gets through."""

import asyncio
import datetime
import select
import socket
import ssl
import time
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs7

from marshal_crawl.download import curl
from marshal_crawl.download.exchange import Exchange
from marshal_crawl.download.network import Network
from marshal_crawl.download.proxies import proxy_for
from marshal_crawl.download.session import Session
from marshal_crawl.download.timeouts import Overdue, TransferWatch
from marshal_crawl.model.options import read_options
from marshal_crawl.model.site import Site
from marshal_crawl.model.urls import origin_of
from tests.support.site import Reply, redirect

OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
# libcurl refuses it, so the lenient transport takes over.
ODD = b"X-Odd: a\0b\r\n"
POSTING = {"SSL_CERT_FILE": "root.pem", "MARSHAL_POST_COOKIES": "jars"}


def get_all(site, *paths, **options):
    async def run():
        network = Network(lambda host: asyncio.sleep(0, []))
        given = {"retries": "0", "ignore_robot_exclusion": "true", "proxy": "none"} | options
        session = Session(network, Site(site.url()), read_options(given.items()))
        try:
            return await asyncio.gather(*(session.get(site.url(path)) for path in paths))
        finally:
            await network.close()

    return asyncio.run(run())


class Certificate:
    def __init__(self, name, issuer=None, issuer_url=None, *, is_authority=True, named_by=None):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(f"CN={name}")
        issuer, now = issuer or self, datetime.datetime.now(datetime.UTC)
        day = datetime.timedelta(days=1)
        signer = x509.Name.from_rfc4514_string(f"CN={named_by}") if named_by else issuer.name
        builder = x509.CertificateBuilder(
            signer, self.name, self.key.public_key(), 1, now - day, now + day
        ).add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        if not is_authority:
            address = x509.IPAddress(ip_address(name)) if name[0].isdigit() else x509.DNSName(name)
            builder = builder.add_extension(x509.SubjectAlternativeName([address]), critical=False)
        if issuer_url:
            method = x509.AuthorityInformationAccessOID.CA_ISSUERS
            way = x509.AccessDescription(method, x509.UniformResourceIdentifier(issuer_url))
            builder = builder.add_extension(x509.AuthorityInformationAccess([way]), critical=False)
        self.signed = builder.sign(issuer.key, hashes.SHA256())
        self.pem = self.signed.public_bytes(forms.Encoding.PEM)
        self.der = self.signed.public_bytes(forms.Encoding.DER)


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = Certificate("root")
    (tmp_path / "root.pem").write_bytes(root.pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "root.pem"))
    curl.trusted_certificates.cache_clear()
    yield root
    curl.trusted_certificates.cache_clear()


@pytest.fixture
def serve_tls(serve, tmp_path):
    def start(routes, issuer, issuer_url=None, name="127.0.0.1"):
        own = Certificate(name, issuer, issuer_url, is_authority=False)
        plain = forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()
        (tmp_path / "own.pem").write_bytes(own.pem + own.key.private_bytes(*plain))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "own.pem")
        return serve(routes, tls=context)

    return start


def test_omitted_certificates_are_fetched_once_and_without_credentials(
    serve, serve_tls, root, product
):
    authority = serve()
    upper = Certificate("upper", root)
    lower = Certificate("lower", upper, authority.url("/moved"))
    authority.routes |= {
        "/lower.der": Reply(lower.der),
        "/moved": redirect("/upper.p7c"),
        "/upper.p7c": Reply(pkcs7.serialize_certificates([upper.signed], forms.Encoding.DER)),
    }
    site = serve_tls(
        {"*": "page", "/odd": OK + ODD + b"\r\npage"}, lower, authority.url("/lower.der")
    )
    answers = get_all(site, "/a", "/b", "/odd", header="X-Key: k", max_concurrent_connections="1")
    assert [answer.error or answer.body.read() for answer in answers] == [b"page"] * 3
    assert authority.paths() == ["/lower.der", "/moved", "/upper.p7c"]
    assert not any(seen.headers["X-Key"] for seen in authority.requests)
    (product.folder / "body").write_text("x")
    assert product.run("post", site.url(), "--file=body", "-o-", env=POSTING).stdout == "page"
    assert site.count("/") == 1


def test_a_public_site_cannot_name_a_private_issuer(serve, serve_tls, root):
    issuer = Certificate("issuer", root)
    private = serve({"/": Reply(issuer.der)})

    def tunnel(request):
        with socket.create_connection((site.host, site.port)) as server:
            request.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            peers = {server: request.socket, request.socket: server}
            while data := (source := select.select(peers, [], [])[0][0]).recv(65536):
                peers[source].sendall(data)

    # Only this proxy knows the names, so they count as public.
    proxy = serve({"site.test:443": tunnel, "http://issuer.test/": Reply(issuer.der)})
    public = SimpleNamespace(url=lambda path="/": f"https://site.test{path}")
    for issuer_url, status in (("http://issuer.test/", 200), (private.url(), None)):
        site = serve_tls({"/": "page"}, issuer, issuer_url, "site.test")
        [answer] = get_all(public, "/", proxy=proxy.url())
        assert answer.status == status, answer.error
    assert not private.requests


@pytest.mark.parametrize("kind", ["own root", "disguised root", "no authority", "name", "garbage"])
def test_a_fetched_certificate_is_not_trusted_for_its_own_sake(serve, serve_tls, root, kind):
    issuer = {
        "own root": Certificate("other"),
        "disguised root": Certificate("other", named_by="OTHER"),
        "no authority": Certificate("other", root, is_authority=False),
    }.get(kind) or Certificate("other", root)
    authority = serve({"/": Reply(b"x" if kind == "garbage" else issuer.pem)})
    name = "elsewhere.test" if kind == "name" else "127.0.0.1"
    site = serve_tls({"/": "page"}, issuer, authority.url(), name)
    [answer] = get_all(site, "/")
    assert "The certificate was refused" in answer.error
    assert not site.requests


def test_tls_may_end_without_close_notify_unless_the_body_is_cut_short(serve_tls, root, product):
    routes = {
        "/": OK + b"\r\npage",
        "/odd": OK + ODD + b"\r\npage",
        "/short": OK + b"Content-Length: 9\r\n\r\npage",
        "/odd-short": OK + ODD + b"Content-Length: 9\r\n\r\npage",
        "/chunked": OK + b"Transfer-Encoding: chunked\r\n\r\n4\r\npage\r\n",
        "/head": OK,
    }
    site = serve_tls(routes, root)
    bodies = [answer.body and answer.body.read() for answer in get_all(site, *routes)]
    assert bodies == [b"page", b"page", None, None, None, None]
    (product.folder / "body").write_text("x")
    assert product.run("post", site.url(), "--file=body", "-o-", env=POSTING).stdout == "page"
    product.run("post", site.url("/short"), "--file=body", "-oout", status=1, env=POSTING)


def test_timeout_is_the_longest_silence(serve):
    def slowly(head, parts, silence=0):
        def answer(request):
            request.socket.sendall(head + b"\r\n")
            for _ in range(parts):
                request.socket.sendall(bytes(1000))
                time.sleep(0.1)
            site.closing.wait(silence)

        return answer

    routes = {"/steady": slowly(OK, 25), "/odd": slowly(OK + ODD, 25)}
    routes |= {"/stalls": slowly(OK, 1, 60), "/odd-stalls": slowly(OK + ODD, 1, 60)}
    site = serve(routes | {"/silent": Reply(delay=60)})
    answers = get_all(site, *site.routes, timeout="1", max_connections_per_host="8")
    sizes = [answer.error or answer.body.size for answer in answers]
    assert sizes == [25000, 25000, *["Timed out after 1 s"] * 3]


@pytest.mark.parametrize(
    ("bytes_a_second", "seconds", "error"),
    [(0, 61, "Timed out"), (10, 600, "slower than 100"), (300_000, 901, "RESPONSE_SECONDS")],
)
def test_no_response_goes_on_for_ever(bytes_a_second, seconds, error):
    watch = TransferWatch(Exchange("http://a.test/", [], (), "", 60, 1))
    for second in range(1, seconds):
        watch.tick(second * bytes_a_second, 1)
    with pytest.raises(Overdue) as raised:
        watch.tick(seconds * bytes_a_second, 1)
    assert error in raised.value.answer.error


@pytest.mark.parametrize(
    ("host", "is_direct"),
    [("127.0.0.9:81", True), ("[fd00::1]", True), ("[::1]", True), ("a.inner.test", True),
     ("128.0.0.1", False), ("[fe00::1]", False), ("outer.test", False)],
)  # fmt: skip
def test_no_proxy_takes_ranges(monkeypatch, host, is_direct):
    monkeypatch.setenv("http_proxy", "http://proxy.test:1")
    monkeypatch.setenv("no_proxy", "inner.test, 127.0.0.0/8,fd00::/8,::1,10.0.0.0/99")
    assert (proxy_for(origin_of(f"http://{host}/"), None) == "") == is_direct
