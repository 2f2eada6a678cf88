import gzip

import pytest
from warcio.archiveiterator import ArchiveIterator

from marshal_crawl.extract.dependencies import of_sheet
from tests.support.site import Reply, html, redirect

PAGE = """<link rel="stylesheet" href="/old.css"><style>p { background: url(/inline.png) }</style>
<picture><source srcset="/w,1.png 1x,/wide.png 2x"><img src="/a.png" srcset="/b.png, /c.png 2x">
</picture><p style="background: url('/attribute.png')"><video poster="/poster.png"></video>
<a href="/moved">é</a>"""
IMAGES = ["inline", "w,1", "wide", "a", "b", "c", "attribute", "poster", "css/deep"]


def records(path):
    with path.open("rb") as file:
        return {
            record.rec_headers["WARC-Target-URI"]: (record.http_headers, record.raw_stream.read())
            for record in ArchiveIterator(file, check_digests="raise")
            if record.rec_type == "response"
        }


def test_an_archive_holds_all_that_a_page_loads_with_true_headers(serve, product):
    site = serve(
        {
            "/": Reply(gzip.compress(PAGE.encode()), headers={"Content-Encoding": "gzip"}),
            "/moved": redirect("/target", 301),
            "/target": Reply(html("Target"), headers={"X-Name": "caf\xe9"}),
            "/old.css": redirect("/css/a.css"),
            "/css/a.css": Reply('@import "b.css";', type="text/css"),
            "/css/b.css": Reply("@import url(a.css); p { mask: url(deep.png) }", type="text/css"),
            "*": Reply("PNG", type="image/png"),
        }
    )
    product.harvest(site.url(), "--tables", "all")
    # A narrower run takes nothing from the archive, and neither does a prune.
    site.routes["/target"] = html("Newer")
    product.harvest(site.url())
    product.run("export", "Page", "--run", 1, "-o", "first.warc")
    product.run("prune", "--keep", 1)
    product.run("export", "Page", "--site", site.url(), "-o", "site.warc.gz")

    first, latest = (records(product.folder / name) for name in ("first.warc", "site.warc.gz"))
    assert set(first) == set(latest)
    paths = ["/", "/moved", "/target", "/old.css", "/css/a.css", "/css/b.css"]
    assert set(latest) == {site.url(path) for path in paths + [f"/{name}.png" for name in IMAGES]}
    for headers, body in latest.values():
        assert (headers["Content-Length"], headers["Content-Encoding"]) == (str(len(body)), None)
    assert latest[site.url()][1] == PAGE.encode()
    assert latest[site.url("/moved")][0].get_statuscode() == "301"
    assert latest[site.url("/moved")][0]["Location"] == "/target"
    assert latest[site.url("/target")][1] == html("Newer").encode()
    assert first[site.url("/target")][0]["X-Name"] == "caf\xe9"


@pytest.mark.parametrize(
    ("css", "files", "sheets"),
    [
        ("/* url(no) */ a { content: 'url(no)'; b: URL( 'a b' ) }", ["a%20b"], []),
        (r"a { b: url(x\)y), url(\61 ), url(data:x), url(#filter), url() }", ["x)y", "a"], []),
        ("@import 'a' print; @import url(b); @namespace url(no); a { b: 'no' }", [], ["a", "b"]),
        ('a { b: image-set("a" type("image/avif") 1x, url(b) 2x) }', ["a", "b"], []),
        ('@font-face { src: url(f?#iefix) format("eot") }', ["f?"], []),
    ],
)
def test_the_references_of_a_style_sheet(css, files, sheets):
    found = of_sheet(css, "http://a.test/s.css")
    assert found == tuple([f"http://a.test/{name}" for name in names] for names in (files, sheets))
