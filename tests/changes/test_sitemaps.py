import gzip

import pytest

from marshal_crawl.extract.sitemaps import NotASitemap, read_sitemap
from tests.changes.sites import changes
from tests.support.site import Reply, html

SPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


def urlset(*urls):
    return f"<urlset {SPACE}>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</urlset>"


def index(*urls):
    entries = "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in urls)
    return Reply(f"<sitemapindex {SPACE}>{entries}</sitemapindex>", type="text/xml")


def test_indexes_and_gzip_with_and_without_a_content_encoding(serve, product):
    site = serve({"/": html("Home", "/linked"), "/a": html("A", "/below"), "*": html("Page", "/")})

    def packed(*paths):
        return gzip.compress(urlset(*map(site.url, paths)).encode())

    encoded = {"headers": {"Content-Encoding": "gzip"}, "type": "application/gzip"}
    names = ["/plain.xml.gz", "/twice.xml.gz", "/once.xml.gz", "/index.xml"]
    site.routes |= {
        "/robots.txt": f"User-agent: *\nDisallow: /private\nSitemap: {site.url('/index.xml')}",
        "/index.xml": index(*map(site.url, names)),
        names[0]: Reply(packed("/a", "/linked", "/private"), type="application/gzip"),
        names[1]: Reply(gzip.compress(packed("/b")), **encoded),
        names[2]: Reply(packed("/c"), **encoded),
    }
    connection = site.url() + ";sitemaps=true;retries=0"
    rows = product.harvest(connection).by_path()
    assert [(path, row["Depth"]) for path, row in rows.items()] == [
        ("/", 1), ("/linked", 2), ("/a", 2), ("/b", 2), ("/c", 2), ("/below", 3),
    ]  # fmt: skip
    assert rows["/b"]["ParentUrl"] == site.url(names[1])

    site.routes[names[1]] = Reply(packed("/b")[:-9])
    assert "twice.xml.gz was not read" in product.harvest(connection, status=3).stderr
    assert changes(product, site) == {}
    site.routes[names[1]] = Reply(packed())
    product.harvest(connection)
    assert changes(product, site) == {"/b": "gone"}


def test_the_usual_address_and_the_limits(serve, product):
    site = serve({"/": html("Home"), "/a": html("A")})
    connection = site.url() + ";sitemaps=true"
    assert "names no sitemap" in product.harvest(connection).stderr
    site.routes |= {"/sitemap.xml": index("/1"), "/1": index("/2"), "/2": urlset("/a") + " " * 999}
    assert list(product.harvest(connection).by_path()) == ["/", "/a"]
    for name, value in {"SITEMAP_NESTING": "1", "SITEMAP_BYTES": "900"}.items():
        assert (
            name
            in product.harvest(connection, env={f"MARSHAL_LIMIT_{name}": value}, status=3).stderr
        )


URL = "http://a.test/%C3%A9?x=1&y=2"
TYPED = "http://a.test/é?x=1&amp;y=2"
DECLARED = '<?xml version="1.0" encoding="{}"?>\r\n' + urlset(TYPED)
FORMS = {
    "mark and blank line": ("\ufeff\n" + DECLARED.format("UTF-8")).encode(),
    "UTF-16": DECLARED.format("UTF-16").encode("utf-16"),
    "Latin-1": DECLARED.format("ISO-8859-1").encode("latin-1"),
    "bare ampersand": urlset(f"\n  {URL}\n").encode(),
    "CDATA": urlset(f"<![CDATA[{URL}]]>").encode(),
    "image": urlset(TYPED).replace("</url>", "<image><loc>/i</loc></image></url>").encode(),
    "text": f"\r\n{URL}#top\r\n\r\n".encode(),
    "RSS": f"<rss><link>/</link><item><link>{TYPED}</link></item></rss>".encode(),
    "Atom": f'<feed><entry><link rel="x" href="/"/><link href="{TYPED}"/></entry></feed>'.encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_sitemaps_as_they_are_published(form):
    assert read_sitemap(FORMS[form], "http://a.test/sitemap.xml") == ([URL], [])


@pytest.mark.parametrize("text", [html("Not found"), "Not found", urlset(URL)[:-5]])
def test_what_is_no_sitemap_or_only_part_of_one(text):
    with pytest.raises(NotASitemap):
        read_sitemap(text.encode(), URL)
