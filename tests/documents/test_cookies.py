"""The option `cookies`."""

import pytest

from marshal_crawl.download.cookies import Cookies
from marshal_crawl.download.signin.cookie_file import read_cookies
from marshal_crawl.errors import BadInput
from marshal_crawl.model.options import read_options
from marshal_crawl.model.site import Site
from tests.documents.members import Members, numbered
from tests.support.site import html

LINE = "example.org\tFALSE\t/\tFALSE\t0\tsid\tabc"


def export(product, members, session, uses=100):
    members.sessions[session] = uses
    text = f"#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\t{session}\n"
    (product.folder / "c.txt").write_text(text + "127.0.0.2\tFALSE\t/\tFALSE\t0\tbank\t1\n")
    return f"{members.site.url()};cookies=c.txt"


def header(tmp_path, text, url="https://example.org/"):
    (tmp_path / "c.txt").write_bytes(text.encode())
    cookies = Cookies()
    cookies.replace(read_cookies(str(tmp_path / "c.txt"), Site(url)))
    return cookies.header_for(url)


def test_only_the_sites_cookies_are_used_and_none_is_stored(serve, product):
    other = serve({"*": html()}, host="127.0.0.2")
    members = Members(serve, numbered(2) | {"/1": f"<img src={other.url('/i')}>"})
    result = product.harvest(export(product, members, "s3ssion"), "--tables", "all")
    assert [row["StatusCode"] for row in result.rows] == [200] * 3
    assert result.rows[0]["Account"].startswith("cookies-")
    assert other.paths() == ["/i"] and other.requests[-1].headers["Cookie"] is None
    assert b"s3ssion" not in product.store.read_bytes()


def test_cookies_that_end_midway_stop_the_run_until_there_are_new_ones(serve, product):
    members = Members(serve, numbered(10), "teaser")
    connection = export(product, members, "old", uses=5) + ";login_check=#me"
    assert "export the cookies again" in product.harvest(connection, status=1).stderr
    export(product, members, "new")
    result = product.harvest(connection)
    assert [row["Title"] for row in result.rows] == list(members.pages)
    assert "Resuming" in result.stderr


@pytest.mark.parametrize("signed_out", ["redirect", "form"])
def test_without_a_check_the_sign_in_page_is_an_error(serve, product, signed_out):
    members = Members(serve, numbered(4), signed_out)
    rows = product.harvest(export(product, members, "old", uses=3), status=3).rows
    assert sum("export the cookies" in (row["Error"] or "") for row in rows) == 2
    assert "Sign in" not in [row["Title"] for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff# Netscape HTTP Cookie File\r\n\r\n{LINE}\r\n",
        LINE.replace("\t", "   "),
        LINE.replace("FALSE", "false").replace("\t0", "\t4102444800.25"),
        LINE.replace("\t0", "\t"),
        f"{LINE}\nodd.example\tFALSE\t/\tFALSE\t0\ta name\twith\ta tab",
        LINE.replace("example.org\tFALSE", ".example.org\tTRUE"),
        LINE.replace("example.org", "example.org:8443"),
        f"{LINE}\nexample.org\tFALSE\t/\tFALSE\t1\told\tx\nexample.org\tFALSE\t/a\tFALSE\t0\ta\tx",
    ],
)
def test_files_as_they_are_saved(tmp_path, text):
    assert header(tmp_path, text) == "sid=abc"


def test_scope(tmp_path):
    assert header(tmp_path, LINE.replace("example.org", "localhost"), "http://localhost:81/")
    assert header(tmp_path, LINE.replace("FALSE", "TRUE", 1), "https://app.example.org/")
    assert header(tmp_path, LINE.replace("FALSE\t0", "TRUE\t0"), "http://example.org/") is None
    assert header(tmp_path, LINE.removesuffix("abc")) == "sid="
    assert header(tmp_path, LINE.replace("sid", "")) == "abc"
    assert header(tmp_path, LINE.replace("sid", "à b")).encode("latin-1") == "à b=abc".encode()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"value": "abc"}]', "Netscape format"),
        ("#\nsid=abc", "line 2"),
        (LINE.replace("org", "com"), "no cookie for example.org"),
        (LINE.replace("\t0", "\t1"), "expired"),
    ],
)
def test_a_wrong_file_is_explained_and_not_quoted(tmp_path, text, message):
    with pytest.raises(BadInput, match=message) as raised:
        header(tmp_path, text)
    assert "abc" not in str(raised.value).replace(str(tmp_path), "")


@pytest.mark.parametrize("name", ["cookies", "extract", "process"])
def test_a_remote_caller_cannot_name_files(name):
    with pytest.raises(BadInput, match=f"cannot give the option {name}"):
        read_options([(name, "x")], remote=True)
