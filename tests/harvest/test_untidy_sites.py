"""Markup, headers and servers that break the rules in ways that browsers put up with."""

import itertools
from base64 import b64decode

import pytest

from marshal_crawl.extract.elements import elements_of, find_elements
from marshal_crawl.extract.html import Html
from marshal_crawl.extract.text import Text
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.filenames import suggested_name
from marshal_crawl.model.tables import AHREF
from marshal_crawl.model.times import parse_http_date
from tests.support.site import Reply, html


def anchors(page):
    url = "http://example.org/"
    parsed = Html(Text(page.encode(), "utf-8", url), url)
    found = elements_of(AHREF, parsed, find_elements(parsed, [AHREF])[AHREF])
    return [(content, raw) for *_, content, raw in found]


@pytest.mark.parametrize(
    ("first", "between", "content"),
    [
        ("<a href=1><b>one", "", "one"),
        ("<A HREF=1><font>one\r\n<p>more ", "", "one more"),
        ("<a href=1><div>one</a>", " outside ", "one"),
        ("<a href=1><b>one", "<a name=x>outside</a>", "one"),
        ("<a href=1 title='<a href=9>'>one</a >", "outside", "one"),
        ("<a href=1>o<!-- </a> -->n<script>'<a href=9>'</script>e</a>", "outside", "one"),
        ("<a href=1>one<br>more</a>", "", "one more"),
        ("<a href=1><h3>one</h3><p>m<b>or</b>e</p></a>", "", "one more"),
        ("<a href=1><table><tr><td>one<td>more</table></a>", "", "one more"),
    ],
)
def test_an_anchor_has_its_own_text_and_no_other(first, between, content):
    second = "<a href=2>two</a>"
    assert anchors(f"<body>{first}{between}{second} after") == [(content, first), ("two", second)]


def test_an_open_anchor_ends_with_its_parent():
    page = "<ul><li><a href=1>one</li><li>outside</li></ul><a href=2>two"
    assert [content for content, _ in anchors(page)] == ["one", "two"]


def test_a_page_is_read_under_an_untidy_content_type(serve, product):
    types = [
        "text/html, text/html",
        "text/html charset=utf-8",
        "text/plain; charset=utf-8, text/html",
        'text/html; note="a, image/png"',
        "html",
        "; charset=utf-8",
    ]
    pages = {f"/{n}": Reply(html("Té", f"/{n}/leaf"), type=each) for n, each in enumerate(types)}
    site = serve({"/": html("", *pages), **pages, "*": ""})
    rows = product.harvest(site.url()).by_path()
    assert [rows[path]["ContentType"] for path in pages] == types
    assert {(rows[path]["Title"], rows[path]["SuggestedName"]) for path in pages} == {
        ("Té", "Té.html")
    }
    assert {f"{path}/leaf" for path in pages} < set(rows)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mon, 01 Jan 0001 00:00:00 GMT", None),
        ("Thu, 01 Jan 1970 00:00:05 GMT", 5000),
        ("Thursday, 01-Jan-70 00:00:05 GMT", 5000),
        ("1970-01-01T01:00:05+01:00", 5000),
        ("1970-13-01", None),
    ],
)
def test_dates_in_headers(text, expected):
    assert parse_http_date(text) == expected


def test_anchors_deep_inside_each_other_cost_no_other_table(serve, product):
    page = "<meta name=kept>" + "<a href=#><div>" * 3000
    limit = {"MARSHAL_LIMIT_CHILD_BYTES": "1000000"}
    [row] = product.harvest(serve({"/": page}).url(), "--tables", "all", env=limit, status=3).rows
    assert "anchors inside each other" in row["Error"]
    assert [meta["Name"] for meta in product.export("Page-Meta")] == ["kept"]


def test_a_trap_whose_pages_all_differ_ends(serve, product):
    stamps = itertools.count()
    chain = {"/real/" + "x/" * n: html(f"Real {n}", "x/" if n < 15 else "/") for n in range(16)}
    site = serve(
        {
            "/": html("Home", "/lost/", "/real/"),
            **chain,
            "*": lambda _: html("Not found", "a/", "b/", body=next(stamps)),
        }
    )
    result = product.harvest(site.url(), env={"MARSHAL_LIMIT_NESTED_COPIES": "6"}, status=3)
    assert set(chain) < set(result.by_path())
    assert sum(path.startswith("/lost/") for path in result.by_path()) == 7
    assert "trap 8" in result.stderr
    assert "ever longer paths" in result.stderr


def test_the_title_is_the_pages_own_wherever_it_stands(serve, product):
    drawing = "<svg><defs><rect><title>Drawing</title></rect></defs></svg>"
    routes = {
        "/after": drawing + "<title>Own</title>",
        "/in-anchor": '<a href="/"><title>Own</title>',
        "/xhtml": Reply('<?xml version="1.0"?>\n<html><title>Own</title></html>', type=None),
        "/none": drawing,
    }
    site = serve({"/": html("Own", *routes, body=drawing)} | routes)
    assert [row["Title"] for row in product.harvest(site.url()).rows] == [*["Own"] * 4, None]


def test_robots_txt_as_notepad_saves_it_with_a_version_in_its_group(serve, product):
    rules = "User-agent: Marshal-Crawl/9.9\r\nDisallow: /closed\r\n".encode("utf-16")
    site = serve({"/robots.txt": Reply(rules, type="text/plain"), "/": html("", "/closed")})
    assert list(product.harvest(site.url()).by_path()) == ["/"]


def test_a_missing_image_is_no_file(serve, product):
    site = serve(
        {"/": "<img src=/gone.png><img src=/here>", "/here": Reply(b"x", type="image/png")}
    )
    product.run("harvest", site.url(), "--tables", "Page-Image")
    product.run("export", "Page-Image", "-o", "out/")
    assert {path.name for path in (product.folder / "out").iterdir()} == {
        "here.png",
        "manifest.csv",
    }


def test_a_refresh_header_is_a_link(serve, product):
    def refreshing(value, **more):
        return Reply("<base href=/other/>Wait", headers={"Refresh": value}, **more)

    pages = {
        "/a/1": refreshing("0;url=next?x=1&copy=2#top"),
        "/a/2": refreshing("30; URL='/é'".encode().decode("latin-1"), type="text/plain"),
        "/a/3": refreshing("60"),
        "/a/4": refreshing("0; url=/from-an-error", status=404),
    }
    site = serve({"/": html("", *pages), **pages, "*": ""})
    assert list(product.harvest(site.url()).by_path())[5:] == ["/a/next?x=1&copy=2", "/%C3%A9"]


def test_a_session_id_that_is_also_a_cookie_makes_no_second_row(serve, product):
    sessions = itertools.count(10**12)

    def servlet(request):
        session = "" if request.headers["Cookie"] else f"{next(sessions)}.node1"
        mark = session and f";jsessionid={session}"
        links = f'<a href="/a{mark}?p=1">A</a><a href="/b;jsessionid=12345678">B</a>'
        headers = {"Set-Cookie": f"JSESSIONID={session}; Path=/"} if session else {}
        return Reply(links, headers=headers)

    site = serve({"*": servlet})
    for _ in range(2):
        rows = product.harvest(site.url()).by_path()
        assert list(rows) == ["/", "/a?p=1", "/b;jsessionid=12345678"]
    assert product.run("changes", "--site", site.url()).rows == []


def test_a_download_that_is_sent_as_html_keeps_its_bytes(serve, product):
    files = {"/get?1": b"%PDF-1.4\n\xe2\xe3\0", "/get?2": b"PK\3\4\0\xff"}
    site = serve({"/": html("", *files)} | {path: Reply(body) for path, body in files.items()})
    rows = product.harvest(site.url()).by_path()
    assert all(rows[path]["ContentIsBase64"] for path in files)
    assert {path: b64decode(rows[path]["Content"]) for path in files} == files


@pytest.mark.parametrize(
    ("path", "kind", "given", "name"),
    [
        ("get.php", "text/html", 'filename="report.pdf"', "report.pdf"),
        ("get.php", "application/pdf", "FileName=Annual Report", "Annual Report.pdf"),
        ("get.php", "application/pdf", 'filename="R%C3%A9sum%C3%A9%201.pdf"', "Résumé 1.pdf"),
        ("get.php", "application/pdf", 'filename="..%2F100% x.pdf"', "100% x.pdf"),
        ("get.php", "application/pdf", 'filename="Årsrapport.pdf"', "Årsrapport.pdf"),
        ("get.php", "application/pdf", 'filename="Ã\x85r.pdf"', "År.pdf"),
        ("get.php", "application/pdf", "filename*=UTF-8''%C3%85r.pdf; filename=_r.pdf", "År.pdf"),
        ("get.php", "application/pdf", 'filename="report.html"', "report.pdf"),
        # Some Pythons read the name, and the others raise.
        ("get.php", "application/pdf", "filename*=get; filename*0=get", "get.pdf"),
        ("get.php", "application/pdf", "filename*=idna''a", "get.pdf"),
        ("get.php", "application/pdf", 'filename="=?utf-8?B?w4VyLnBkZg==?="', "År.pdf"),
        ("get.php", "application/pdf", 'filename="=?none?B?w4Vy?="', "get.pdf"),
        ("prices.csv", "application/vnd.ms-excel", "", "prices.csv"),
        ("prices.html", "application/vnd.ms-excel", "", "prices.xls"),
        ("unpacked.tar.gz", "application/x-tar", "", "unpacked.tar"),
    ],
)
def test_a_download_keeps_its_name(path, kind, given, name):
    headers = [("Content-Type", kind), ("Content-Disposition", f"attachment; {given}")]
    assert suggested_name(FetchResult(f"http://example.org/{path}", headers=headers)) == name


@pytest.mark.parametrize(("path", "name"), [("get/7", "7.pdf"), ("logo.ai", "logo.ai")])
def test_a_download_of_no_type_and_no_name_is_named_by_its_first_bytes(path, name):
    headers = [("Content-Type", "application/octet-stream")]
    answer = FetchResult(f"http://example.org/{path}", headers=headers, body=Body(b"%PDF-1.7"))
    assert suggested_name(answer) == name


def test_a_start_page_that_leads_on_by_script_alone_is_pointed_out(serve, product):
    script = "<SCRIPT>location = '/home'</SCRIPT>"
    site = serve({"/": script, "/linked": html("", "/", body=script)})
    assert "set javascript=true" in product.harvest(site.url()).stderr
    assert "javascript" not in product.harvest(site.url("/linked")).stderr
