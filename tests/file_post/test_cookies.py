import ssl
import stat
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path
from time import time

import pytest
import trustme

import marshal_crawl
from tests.support.site import Reply


@pytest.fixture
def give(site, post):
    def set_cookies(*cookies, host="test.example.com"):
        site.routes["/set"] = Reply(headers=[("Set-Cookie", cookie) for cookie in cookies])
        post(f"http://{host}:{site.port}/set")

    return set_cookies


@pytest.fixture
def sent(site, post):
    def cookie_header(host="test.example.com", path="/", **options):
        post(f"http://{host}:{site.port}{path}", **options)
        return site.requests[-1].headers["Cookie"]

    return cookie_header


@pytest.mark.parametrize(
    ("host", "attributes", "expected"),
    [
        ("test.example.com", "Path=/aaa/", "a=1"),
        ("example.com", "Path=/aaa/", None),
        ("test.example.com", "Path=/aaa/bbb/", None),
        ("test.example.com", "Path=/aaa/; Secure", None),
        (
            "test.example.com",
            f"Path=/aaa/; Expires={formatdate(time() - 86400, usegmt=True)}",
            None,
        ),
    ],
    ids=["all conditions met", "the bare domain", "a deeper path", "secure", "expired"],
)
def test_when_a_domain_cookie_is_sent(give, sent, host, attributes, expected):
    give(f"a=1; Domain=.example.com; {attributes}", host="login.example.com")
    assert sent(host, "/aaa/") == expected


def test_a_secure_cookie_goes_over_https(serve, product):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("test.example.com").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    cookie = {"Set-Cookie": "a=1; Domain=.example.com; Secure"}
    site = serve({"/": Reply(headers=cookie)}, tls=context)
    url = f"https://test.example.com:{site.port}/"
    for _ in range(2):
        product.run("post", url, "--file", "body", "-o", "out", env={"SSL_CERT_FILE": "ca.pem"})
    assert [request.headers["Cookie"] for request in site.requests] == [None, "a=1"]


def test_the_subdomain_switch(give, sent):
    give("parent=1; Domain=.example.com", "own=2", "named=3; Domain=test.example.com")
    assert set(sent(subdomain_cookies=False).split("; ")) == {"own=2", "named=3"}
    assert set(sent().split("; ")) == {"parent=1", "own=2", "named=3"}


def test_cookies_stay_with_their_host(give, sent):
    give("own=1", "foreign=2; Domain=other.test", "wide=3; Domain=.com", host="example.com")
    assert (sent("example.com"), sent(), sent("other.test")) == ("own=1", None, None)


def test_an_address_as_the_domain(give, sent):
    give("a=1; Domain=127.0.0.1", host="127.0.0.1")
    assert sent("127.0.0.1") == "a=1"


def test_the_last_cookie_wins_and_can_be_withdrawn(give, sent):
    give("a=1")
    give('a="é 2"', f"huge={'x' * 5000}")
    assert sent() == 'a="é 2"'
    give("a=; Max-Age=0")
    assert sent() is None


def test_an_error_page_sets_cookies_too(site, failing, sent):
    site.routes["/no"] = Reply("no", 403, {"Set-Cookie": "a=1"})
    failing(site.url("/no"), "http_status")
    assert sent("127.0.0.1") == "a=1"


def test_each_named_destination_has_its_own_jar(site, post):
    site.routes["/set"] = Reply(headers={"Set-Cookie": "a=1"})
    for file in ("destinations.toml", "others.toml"):
        Path(file).write_text(f'a.url = "{site.url()}"\nb.url = "{site.url()}"')
    post("a", path="set")
    post("a")
    post("b")
    post("a", destinations="others.toml")
    post(site.url())
    assert [each.headers["Cookie"] for each in site.requests[1:]] == ["a=1", None, None, None]


@pytest.mark.skipif(sys.platform == "win32", reason="The user's profile is what guards it there")
def test_only_the_user_can_read_them(give):
    give("a=1")
    jar = Path("cookies/urls.json")
    assert [stat.S_IMODE(each.stat().st_mode) for each in (jar, jar.parent)] == [0o600, 0o700]
    jar.chmod(0o644)
    give("a=2")
    assert stat.S_IMODE(jar.stat().st_mode) == 0o600


def test_calls_at_once_lose_no_cookie(site, sent, product):
    everybody = threading.Barrier(10)

    def answer(request):
        everybody.wait(100)
        return Reply(headers={"Set-Cookie": f"c{request.path[1:]}=1"})

    site.routes |= {f"/{n}": answer for n in range(10)}
    processes = [product.start("post", site.url(f"/{n}"), "--file=body", f"-o{n}") for n in (0, 1)]
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(lambda n: marshal_crawl.post(site.url(f"/{n}"), "body", f"{n}"), range(2, 10))
        )
    assert [process.communicate() and process.returncode for process in processes] == [0, 0]
    assert sorted(sent("127.0.0.1").split("; ")) == [f"c{n}=1" for n in range(10)]


def test_a_damaged_jar_stops_the_call_before_it_sends(site, give, failing):
    give("a=1")
    Path("cookies/urls.json").write_text('[{"name"')
    assert "Delete it" in str(failing(site.url(), "cookies_unreadable"))
    assert site.paths() == ["/set"]


def test_a_jar_that_cannot_be_written_does_not_cost_the_answer(site, post, caplog):
    Path("cookies").write_text("a file in the folder's place")
    site.routes["/"] = Reply(status=303, headers={"Set-Cookie": "a=1", "Location": "/result"})
    assert post(site.url()) == b"answer"
    assert site.requests[1].headers["Cookie"] == "a=1"
    assert "cookies are not kept" in caplog.text
