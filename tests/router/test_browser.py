"""Captures and rendered pages through the router."""

from base64 import b64decode

from tests.support.site import Reply, html

SCRIPTED = html("Home", body="<script>document.write('<a href=/' + 'made>made</a>')</script>")


def test_captures_of_one_page(router, serve):
    site = serve({"/a": html("A", "/b")})
    where = {"Url": site.url("/a")}
    answer = router.ask(table="Page", connection=site.url(), columns="Image,Pdfa", where=where)
    assert b64decode(*answer.column("Image")).startswith(b"\x89PNG")
    assert b64decode(*answer.column("Pdfa")).startswith(b"%PDF")
    assert "/b" not in site.paths()


def test_child_rows_come_from_the_rendered_page(router, serve):
    site = serve({"/": SCRIPTED, "/made": html("Made")})
    connection = site.url() + ";javascript=true"
    child = {"table": "Page-AHref", "where": {"Url": site.url()}}
    assert router.ask(table="Page", connection=connection).column("Title") == ["Home", "Made"]
    assert router.ask(**child, connection=connection).column("Href") == ["/made"]
    assert router.ask(**child, connection=site.url()).column("Href") == []

    router.ask(table="Page", connection=connection + ";tables=all")
    site.requests.clear()
    assert router.ask(**child, connection=connection).column("Href") == ["/made"]
    assert not site.requests


def test_child_queries_render_no_page_again(router, serve):
    script = "<script>document.write('<img src=/dot><a href=file?' + 'é>file</a>')</script>"
    routes = {
        "/": Reply(script.encode("latin-1"), type="text/html; charset=latin1"),
        "/dot": Reply(b"dot", type="image/png"),
        "/file?%E9": Reply(b"%PDF-", type="application/pdf"),
    }
    site = serve(routes)
    connection = site.url() + ";javascript=true"
    home, file = router.ask(table="Page", connection=connection).column("Url")
    site.requests.clear()

    def child(table, url):
        return router.ask(table=table, connection=connection, where={"Url": url})

    assert child("Page-AHref", home).column("AbsoluteUrl") == [file]
    assert child("Page-Image", home).column("Original") == ["ZG90"]
    assert child("Page-AHref", file).column("Href") == []
    assert site.paths() == ["/dot"]
