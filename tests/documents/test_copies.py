"""One document for each page, however many URLs it has."""

import pytest

from tests.support.commands import wait_until
from tests.support.site import Reply, html, redirect


def page(title, text, canonical):
    return f'<title>{title}</title><link rel=canonical href="{canonical}"><a href=#top>{text}</a>'


def routes():
    pages = {
        "/docs": redirect("/docs/", 301),
        "/docs/": "<title>Docs</title><a href=#top>Manual</a>",
        "/docs/index.html": page("Docs", "Manual", "/docs/"),
        "/print/7": page("Post", "Story", "/post"),
        "/post": page("Post", "Story", "/post"),
        # Wrong canonical URLs.
        "/list": page("List", "One", "/list"),
        "/list?page=2": page("List", "Two", "/list"),
        "/a": page("Home", "A", "/"),
        "/b": page("Home", "B", "/"),
        # Equal text, and other pages all the same.
        "/photo?id=1": html("Photo", body="<img src=1.png>"),
        "/photo?id=2": html("Photo", body="<img src=2.png>"),
    }
    home = html("Home", "/index.html", *pages)
    return {"/": home, "/index.html": home, **pages}


KEPT = ["/", "/docs", "/print/7", "/list", "/list?page=2", "/a", "/b", "/photo?id=1", "/photo?id=2"]


@pytest.mark.parametrize("options", ["markdown=true", "add_content_as_attribute=false"])
def test_copies_are_left_out_and_no_other_page(serve, product, options):
    site = serve(routes())
    result = product.run("documents", f"{site.url()};{options}")
    assert [row["Url"] for row in result.rows] == list(map(site.url, KEPT))
    assert "copy 4" in result.stderr


@pytest.mark.both_stores
def test_the_choice_outlasts_a_slow_page_a_kill_and_a_failure(serve, product):
    site = serve(routes())
    site.routes["/print/7"] = lambda request: site.closing.wait(60) and None
    process = product.start("documents", site.url())
    wait_until(lambda: site.count("/photo?id=2"))
    process.kill()
    process.communicate()
    site.routes |= routes()
    rows = product.run("documents", site.url()).rows
    assert [row["Url"] for row in rows] == list(map(site.url, KEPT))
    site.routes |= dict.fromkeys(("/print/7", "/docs/index.html"), Reply(status=500))
    assert product.run("documents", f"{site.url()};retries=0", status=3).rows == rows
    assert {"/docs", "/docs/", "/docs/index.html"} < set(
        product.harvest(f"{site.url()};retries=0", status=3).by_path()
    )


def test_a_run_in_which_all_pages_lead_to_one_notice_is_held(serve, product):
    pages = {f"/{n}": html(f"Page {n}", body=f"Story {'abcdefghijkl'[n] * 9}") for n in range(12)}
    site = serve({"/": html("Home", *pages), "/down": html("Down", body="Back soon"), **pages})
    product.run("documents", site.url())
    site.routes |= dict.fromkeys(pages, redirect("/down"))
    assert "same notice" in product.run("documents", site.url(), status=1).stderr
