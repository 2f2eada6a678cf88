import socket
import ssl
import time
from pathlib import Path

import pytest
import trustme

import marshal_crawl
from marshal_crawl.file_post.errors import PostErrorCode
from tests.support.commands import ROOT
from tests.support.site import Reply

MAY_HAVE_ACTED = "may have acted"


@pytest.fixture
def unanswered():
    """A socket of ours that accepts nothing."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


def test_no_destination(failing):
    assert "Give a URL" in str(failing("", "destination_missing"))


def test_unknown_host(failing):
    assert "nowhere.test" in str(failing("http://nowhere.test/", "unknown_host"))


def test_refused_connection(unanswered, site, failing):
    url = f"http://127.0.0.1:{unanswered.getsockname()[1]}/"
    error = failing(url, "connect_failed")
    assert isinstance(error, marshal_crawl.RunFailed)
    assert "Check the port" in str(error)
    assert MAY_HAVE_ACTED not in str(error)
    failing(site.url(), "proxy_failed", proxy=url)


def test_connect_timeout(unanswered, failing):
    unanswered.listen()
    url = f"https://127.0.0.1:{unanswered.getsockname()[1]}/"
    assert "raise the timeout" in str(failing(url, "connect_timeout", timeout=0.2))


def test_read_timeout(serve, failing):
    site = serve({"/": Reply("late", delay=100)})
    assert MAY_HAVE_ACTED in str(failing(site.url(), "read_timeout", timeout=0.5))
    assert len(site.requests) == 1


def dripping(site, count, pause):
    def drip(request):
        request.socket.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % count)
        for _ in range(count):
            request.socket.sendall(b"x")
            time.sleep(pause)

    site.routes["/"] = drip
    return site.url()


def test_an_answer_that_moves_may_outlast_the_timeout(site, post):
    assert post(dripping(site, 30, 0.1), timeout=2) == b"x" * 30


def test_an_endless_trickle_ends(site, failing):
    failing(dripping(site, 10**6, 0.05), "read_timeout", timeout=0.3)


@pytest.mark.parametrize(
    "answer",
    [
        None,
        b"not HTTP\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Le",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
    ],
)
def test_a_broken_answer_is_not_saved_and_not_asked_for_again(serve, failing, answer):
    site = serve({"/": answer})
    assert MAY_HAVE_ACTED in str(failing(site.url(), "broken_answer"))
    assert len(site.requests) == 1


@pytest.mark.parametrize("status", [401, 404, 417, 429, 500, 503])
@pytest.mark.parametrize("body", ["", "page"])
def test_an_error_status_fails_once(serve, failing, status, body):
    site = serve({"/": Reply(body, status, {"WWW-Authenticate": "Basic", "Retry-After": "0"})})
    assert failing(site.url(), "http_status", username="u", password="p").status == status
    assert len(site.requests) == 1


def test_an_interim_answer_is_passed_over(serve, post):
    site = serve({"/": b"HTTP/1.1 100 Continue\r\n\r\n" + Reply("real").encode()})
    assert post(site.url()) == b"real"


def test_certificates(serve, failing, product):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    site = serve({"/": Reply("safe")}, tls=context)
    assert "SSL_CERT_FILE" in str(failing(site.url(), "tls_failed"))
    assert not site.requests
    product.run("post", site.url(), "--file", "body", "-o", "out", env={"SSL_CERT_FILE": "ca.pem"})
    assert Path("out").read_bytes() == b"safe"


def test_a_proxy_that_refuses_the_tunnel(serve, failing):
    proxy = serve({"*": Reply(status=407)})
    assert "407" in str(failing("https://unknown.test/", "proxy_failed", proxy=proxy.url()))


@pytest.mark.parametrize("file", ["missing", "."])
def test_a_file_that_cannot_be_read(site, failing, file):
    failing(site.url(), "file_unreadable", file=file)
    assert not site.requests


@pytest.mark.parametrize("output", [".", "body/out"])
def test_nothing_is_sent_if_the_answer_has_no_place(site, output):
    with pytest.raises(marshal_crawl.PostError) as caught:
        marshal_crawl.post(site.url(), "body", output)
    assert (caught.value.code, site.requests) == ("output_unwritable", [])


def test_every_code_is_documented():
    page = (ROOT / "docs" / "post.md").read_text(encoding="utf-8")
    assert [
        code for code in PostErrorCode if f"| {code.name.lower()} | {code.value[0]} |" not in page
    ] == []
