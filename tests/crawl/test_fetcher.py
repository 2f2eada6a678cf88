"""Harvests and themes revalidate and follow redirects by the same rules."""

import pytest

from tests.changes.sites import validated
from tests.support.site import Reply, html, redirect
from tests.support.themes import ITEM


def test_a_theme_does_not_trust_a_last_modified_later_than_its_date(serve, themes):
    dates = {
        "Date": "Mon, 05 Jan 2026 10:00:00 GMT",
        "Last-Modified": "Mon, 05 Jan 2026 11:00:00 GMT",
    }
    titles = iter(["Before", "After"])

    def page(request):
        if request.headers["If-Modified-Since"]:
            return Reply(status=304)
        return Reply(f"<h1>{next(titles)}</h1>", headers=dates)

    themes.add("item", serve({"/": page}).url())
    themes.crawl("item")
    themes.again("item")
    assert themes.values("item", "title") == ["After"]


def test_a_themes_redirect_stops_at_a_skip_rule_and_names_another_host(serve, themes):
    site = serve({"/in": redirect("/private"), "/out": redirect("http://files.test/a")})
    site.routes["*"] = "<h1>Page</h1>"
    themes.write("item", f'options = "skip_link_with_matching_url=private"\n{ITEM}')
    themes.add("item", site.url("/in"), site.url("/good"))
    assert themes.crawl("item").state == "done"
    assert site.count("/private") == 0 and len(themes.records("item")) == 1
    themes.add("item", site.url("/out"))
    assert "domains=files.test " in themes.crawl("item").summary()


def test_a_304_updates_the_stored_headers(serve, product, themes):
    def page(request):
        tag = request.headers["If-None-Match"]
        if tag:
            headers = {"ETag": f'{tag[:-1]}+"', "Cache-Control": "max-age=2", "Content-Length": 0}
            return Reply(status=304, headers=headers, type="text/plain")
        headers = {"ETag": '"1"', "Cache-Control": "max-age=1", "X-Kept": "yes"}
        return Reply(html("Page", body="<h1>Page</h1>"), headers=headers)

    site = serve({"/": page})
    first = product.harvest(site.url()).rows[0]
    themes.add("item", site.url())
    themes.crawl("item")
    for _ in range(2):
        row = product.harvest(site.url()).rows[0]
        themes.again("item")
    tags = [request.headers["If-None-Match"] for request in site.requests if request.path == "/"]
    assert tags == [None, None, '"1"', '"1"', '"1+"', '"1+"']
    headers = {each["Name"]: each["Value"] for each in product.export("Page-Header")}
    assert (headers["Cache-Control"], headers["X-Kept"]) == ("max-age=2", "yes")
    for column in ("Title", "ContentType", "ContentLength", "MD5", "StatusCode"):
        assert row[column] == first[column]
    assert themes.values("item", "title") == ["Page"]


def test_the_summary_names_the_host_that_a_file_redirects_to(serve, product):
    files = serve({"/a.pdf": Reply(b"%PDF-1.4", type="application/pdf")}, "127.0.0.2")
    site = serve({"/": html("", "/a.pdf"), "/a.pdf": redirect(files.url("/a.pdf"))})
    assert "domains=127.0.0.2 " in product.harvest(site.url()).stderr
    followed = product.harvest(site.url() + ";domains=127.0.0.2")
    assert followed.rows[1]["StatusCode"] == 200 and "domains=" not in followed.stderr


@pytest.mark.sqlite_only
def test_a_recrawl_reads_an_unchanged_body_only_for_a_table_that_needs_it(serve, product):
    site = serve(validated({"/": html("Start", "/a"), "/a": html("Intact", "/b"), "/b": html("B")}))
    first = product.harvest(site.url(), "--columns", "Url,Title,MD5").rows
    product.sql(
        "UPDATE body SET data = CAST(replace(CAST(data AS TEXT), '/b', '/c') AS BLOB) "
        "WHERE CAST(data AS TEXT) LIKE '%<title>Intact%'"
    )
    assert product.harvest(site.url(), "--columns", "Url,Title,MD5").rows == first
    product.harvest(site.url() + ";tables=Page-AHref")
    assert site.url("/c") in str(product.export("Page-AHref"))
