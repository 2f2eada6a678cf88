import base64
import gzip
import hashlib
import json

import pytest

from marshal_crawl.model.tables import TABLES
from tests.support.site import Reply, html

PNG = b"\x89PNG\r\n\x1a\n\x00\x01"
PAGE = (
    "<html><head><title> Caf\xe9\n&amp; more </title><meta charset=utf-8>\r\n"
    '<META Name="description"\r\n  content="x &lt; y"><meta http-equiv=expires content=0>'
    '<link rel="stylesheet" href="s.css?v=1"><link rel=canonical href=/canonical>'
    '<script src="/app"></script><script>inline()</script></head><body><svg><title>no</title></svg>'
    "<A HREF='/doc#top' title=T>One\r\n<b>two</b><script>x</script></A><a name=none>x</a>"
    '<a href="/doc"><table><tr><td>In a table</td></tr></table></a>'
    '<img src=/logo alt="" title=Logo><img src="data:image/gif;base64,R0lG"><img alt=bare>'
    '<img src="/gone.png"><img src="file:///etc/passwd">'
)


@pytest.fixture
def site(serve):
    headers = [
        ("server", "Test/1"),
        ("X-Twice", "1"),
        ("Last-Modified", "Wed, 01 Jul 2020 12:00:00 GMT"),
        ("Content-Location", "index.en.html"),
        ("X-Twice", "2"),
        ("Content-Encoding", "gzip"),
    ]
    body = gzip.compress(PAGE.encode())
    return serve(
        {
            "/": Reply(body, 200, headers, 'text/html; charset="UTF-8"', "Just Fine"),
            "/doc": Reply(b"%PDF-\x00\xff", type="application/pdf"),
            "/s.css?v=1": Reply("a{}", type="text/css"),
            "/app": Reply("go()", type="text/javascript"),
            "/logo": Reply(PNG, type="image/png"),
        }
    )


def has(row, **expected):
    assert {name: row[name] for name in expected} == expected


def test_page_columns(site, product):
    page, document = product.harvest(site.url(), env={"TZ": "Asia/Tokyo"}).rows
    assert page.pop("LoadTime") >= 0
    assert page.pop("FetchedAt").endswith("+09:00")
    assert page == {
        "Url": site.url(),
        "Title": "Café & more",
        "StatusCode": 200,
        "StatusDescription": "Just Fine",
        "ResponseUrl": site.url("/index.en.html"),
        "Method": "GET",
        "ProtocolVersion": "1.1",
        "ContentType": 'text/html; charset="UTF-8"',
        "CharacterSet": "UTF-8",
        "ContentEncoding": "gzip",
        "ContentLength": len(site.routes["/"].body),
        "LastModified": "2020-07-01T21:00:00+09:00",
        "Server": "Test/1",
        "MD5": hashlib.md5(PAGE.encode()).hexdigest(),
        "Error": None,
        "Depth": 1,
        "ParentUrl": None,
        "TitlePath": "Café & more",
        "TitlePathRoot": "",
        "SuggestedName": "Café & more.html",
        "Account": None,
        "ContentIsBase64": False,
        "Content": PAGE,
        "Canonical": site.url("/canonical"),
        "Redirects": None,
    }
    has(document, ContentIsBase64=True, SuggestedName="doc.pdf", Title=None, CharacterSet=None)
    assert base64.b64decode(document["Content"]) == b"%PDF-\x00\xff"
    assert site.paths() == ["/", "/doc"]


@pytest.mark.both_stores
def test_child_tables_and_their_views(site, product):
    product.harvest(site.url() + ";maxDepth=1", "--tables", "all")
    first, second = product.export("page-ahref")
    assert first == {
        "Url": site.url(),
        "Position": 1,
        "Href": "/doc#top",
        "AbsoluteUrl": site.url("/doc#top"),
        "Title": "T",
        "Content": "One two",
        "Raw": "<A HREF='/doc#top' title=T>One\r\n<b>two</b><script>x</script></A>",
    }
    has(second, Content="In a table", Position=2)
    assert second["Raw"].endswith("</table></a>")

    headers = [(row["Name"], row["Value"]) for row in product.export("Page-Header")]
    assert headers[:6] == site.routes["/"].headers

    _, description, expires = product.export("Page-Meta")
    has(description, Name="description", Content="x < y", Charset=None)
    assert description["Raw"] == '<META Name="description"\r\n  content="x &lt; y">'
    assert expires["Http-equiv"] == "expires"

    logo, inline, bare, gone, local = product.export("Page-Image")
    has(logo, Alt="", Title="Logo", SuggestedName="logo.png", StatusCode=200, Method="GET")
    assert base64.b64decode(logo["Original"]) == PNG
    has(inline, Original="R0lG", StatusCode=None, Error=None, SuggestedName="inline.gif")
    has(bare, Src=None, Original=None, Error=None)
    has(gone, StatusCode=404)
    has(local, Original=None, Error="Only valid http and https URLs are fetched")

    sheet, canonical = product.export("Page-Link")
    has(sheet, Rel="stylesheet", Name="s.css", File=base64.b64encode(b"a{}").decode())
    has(canonical, AbsoluteUrl=site.url("/canonical"), StatusCode=None, Error=None)
    [script] = product.export("Page-Script")
    has(script, Src="/app", Name="app.js", MD5=hashlib.md5(b"go()").hexdigest())
    assert site.count("/canonical") == 0

    for table in TABLES:
        exported = product.export(table.name, "--columns", "all", env={"TZ": "UTC"})
        viewed = [
            {k: base64.b64encode(v).decode() if isinstance(v, bytes) else v for k, v in row.items()}
            for row in product.sql(f"SELECT * FROM {table.view}")
        ]
        assert viewed == exported


@pytest.mark.parametrize(
    ("title", "codec"),
    [
        ("これは日本語で書かれたページの題名です。今日はとても良い天気ですね。", "shift_jis"),
        ("これは日本語で書かれたページの題名です。今日はとても良い天気ですね。", "euc_jp"),
        ("这是一个用简体中文写的网页标题，今天的天气非常好，我们一起去公园。", "gbk"),
        ("Grüße", "utf-16"),
    ],
)
def test_undeclared_encodings(serve, product, title, codec):
    text = html(title)
    site = serve({"/": Reply(text.encode(codec))})
    product.harvest(site.url())
    assert product.sql("SELECT Title, Content FROM page") == [{"Title": title, "Content": text}]


def test_a_query_is_sent_in_the_encoding_of_its_page(serve, product):
    page = Reply(html("", "/é?q=é").encode("latin-1"), type="text/html; charset=iso-8859-1")
    site = serve({"/": page})
    product.harvest(site.url())
    assert site.paths() == ["/", "/%C3%A9?q=%E9"]


def test_pages_past_the_limits_of_child_rows_say_so(serve, product):
    nested = '<a href="/"><div>' * 30_000
    site = serve({"/": html("", "/many", "/nested"), "/many": "<img>" * 100_001, "/nested": nested})
    rows = product.harvest(site.url(), "--tables", "all", "--columns", "Url,Error", status=3).rows
    assert rows[0]["Error"] is None
    assert "No Page-Image rows" in rows[1]["Error"]
    assert "No Page-AHref rows" in rows[2]["Error"]


@pytest.mark.both_stores
def test_canonical_and_redirects(serve, product):
    def revalidated(request):
        if request.headers["If-None-Match"]:
            return Reply(status=304)
        return Reply('<title>C</title><link rel="Canonical" href="./#top">', headers={"ETag": "1"})

    link = '</other>; rel=next, </report>; rel="canonical"'
    site = serve(
        {
            "/": '<a href=/a></a><a href=/docs/c></a><a href="/report?v=2"></a>',
            "/a": Reply(status=301, headers={"Location": "/b"}),
            "/b": Reply(status=307, headers={"Location": "/docs/c"}),
            "/docs/c": revalidated,
            "/report?v=2": Reply(b"%PDF-", type="application/pdf", headers={"Link": link}),
        }
    )
    hops = [{"status": 301, "url": site.url("/a")}, {"status": 307, "url": site.url("/b")}]
    for _ in range(2):
        rows = product.harvest(site.url()).by_path()
        has(rows["/"], Canonical=None, Redirects=None)
        has(rows["/a"], Canonical=site.url("/docs/"), Redirects=hops)
        has(rows["/docs/c"], Canonical=site.url("/docs/"), Redirects=None)
        has(rows["/report?v=2"], Canonical=site.url("/report"))
    [row] = product.sql('SELECT "Redirects" FROM page WHERE "Redirects" IS NOT NULL')
    assert json.loads(row["Redirects"]) == hops
