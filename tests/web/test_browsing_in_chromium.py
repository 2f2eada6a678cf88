"""Tables, stored copies and runs say what is so, in a store with some history."""

import csv
import time
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.support.router import Router
from tests.support.site import Reply, Site, html
from tests.support.web import ACCOUNT, PASSWORD, basic, press_on
from tests.web.scene import Scene

pytestmark = pytest.mark.both_stores
THEME = """start = ["{url}books"]
each = "li"
key = ["title"]
[fields]
title = "b"
tags = {{ css = "i", many = true }}
cover = {{ css = "a::attr(href)", type = "file" }}
"""
BOOKS = """<li><b>Tides</b><i>sea</i><i>Moon</i><a href="/tide%20table.svg">x</a></li>
<li><b>Craters</b><i>moon</i></li><li><b>Dunes</b><i>moonlight</i></li>"""
CRONTAB = """<crontab><thread name="t"><parameter><period>3600</period></parameter>
<step name="harvest"><connection>{url};sitemaps=true;tables=Page-AHref</connection></step>
{more}</thread></crontab>"""
FIRST_ROUND = """<step name="crawl"><theme>book</theme></step>
<step name="harvest"><connection>{url}about;maxDepth=1;columns=all</connection></step>
<step name="harvest"><connection>{url}club;header=X-Member: ann</connection></step>
<step name="harvest"><connection>{url}club;header=X-Member: bob</connection></step>"""


def club(request):
    name = request.headers.get("X-Member")
    filler = "<p>Minutes of the meeting.</p>" * 1000
    return html("Club", body=f"{filler}<p>Locker <b>key</b> of {name}</p>" if name else "Join us")


def build(product):
    """Run 1 is pruned, and run 5 is the same again. In between, /about changes."""
    broken = [f"/lost/{n}" for n in range(26)]
    links = ["/about", "/club", *broken, *(f"/about#{n}" for n in range(92))]
    routes = {
        "/": html("Start", *links),
        "/about": html("About", body="Closed to crawlers"),
        "/club": club,
        "/books": BOOKS,
        "/tide%20table.svg": Reply("<svg/>", type="image/svg+xml"),
    }
    site = Site(routes)
    listed = f"<urlset><url><loc>{site.url('/unlinked')}</loc></url></urlset>"
    routes["/sitemap.xml"] = Reply(listed, type="application/xml")
    (product.folder / "themes").mkdir()
    (product.folder / "themes/book.toml").write_text(THEME.format(url=site.url()))
    for more in (FIRST_ROUND.format(url=site.url()), '<step name="prune"><keep>1</keep></step>'):
        (product.folder / "crontab.xml").write_text(CRONTAB.format(url=site.url(), more=more))
        product.run("schedule", "--once")
        routes["/about"] = html("About", body="Open to crawlers")
        # Times are shown to the second.
        time.sleep(1)
    return Scene(product, site)


@pytest.fixture(scope="module")
def library_on(product_on):
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(closing(build(product_on(kind)))))


@pytest.fixture
def library(library_on, store_kind):
    return library_on(store_kind)


def cells(tab, column):
    return tab.locator(f"tbody td:nth-child({column + 1})")


def saved(tab, name):
    with tab.expect_download() as download:
        tab.get_by_role("button", name=name).or_(tab.get_by_role("link", name=name)).click()
    return download.value.suggested_filename, Path(download.value.path())


def csv_rows(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


def filter_by(tab, column, text):
    tab.get_by_label("Column", exact=True).select_option(column)
    tab.get_by_label("Match").select_option("is")
    tab.get_by_label("Text").fill(text)
    with tab.expect_navigation():
        tab.keyboard.press("Enter")


def test_a_filter_finds_one_of_many_values_and_a_time_as_it_is_shown(library, tab):
    tab.goto(library.server.url + "table?theme=book")
    assert saved(tab, "tide table.svg")[0] == "tide table.svg"
    filter_by(tab, "tags", "moon")
    expect(cells(tab, 1)).to_have_text(["Tides", "Craters"])
    expect(tab.locator(".position")).to_have_text("Rows 1\N{EN DASH}2 of 2")
    tab.goto(library.server.url + "table")
    shown = cells(tab, 6).all_inner_texts()
    filter_by(tab, "FetchedAt", shown[0])
    expect(cells(tab, 6)).to_have_text([shown[0]] * shown.count(shown[0]))


def test_the_router_s_where_also_finds_one_of_many_values(library):
    with closing(Router(library.product)) as router:
        for tag, titles in (("moon", ["Craters"]), ("sea", ["Tides"])):
            answer = router.ask(theme="book", where={"tags": tag}, columns=["title"])
            assert answer.column("title") == titles


def test_a_download_is_what_the_form_shows_or_is_refused_as_an_export_is(library, tab):
    tab.goto(library.server.url + "table")
    tab.get_by_text("Columns: 6 of").click()
    for name in ("ContentType", "Depth", "FetchedAt"):
        tab.get_by_role("checkbox", name=name, exact=True).uncheck()
    tab.get_by_label("Text", exact=True).fill("about")
    expected = [("Url", "Title", "StatusCode"), (library.site.url("/about"), "About", 200)]
    assert csv_rows(saved(tab, "Download")[1]) == [list(map(str, row)) for row in expected]
    tab.get_by_label("Format").select_option("Excel")
    name, path = saved(tab, "Download")
    with path.open("rb") as file:
        assert (name, list(openpyxl.load_workbook(file).active.values)) == ("Page.xlsx", expected)
    press_on(tab, "Page-Meta")
    expect(tab.locator(".empty")).to_contain_text("--tables Page-Meta")
    expect(tab.get_by_role("button")).to_have_count(0)
    assert tab.goto(library.server.url + "download?table=Page-Meta").status == 404
    refusal = library.product.run("export", "Page-Meta", "-o", "-", status=None).stderr
    assert tab.locator(".empty p").first.inner_text().removeprefix("The store") in refusal


def test_paging_forwards_and_back_also_inside_a_page(library, tab):
    tab.goto(library.server.url + "table?table=Page-AHref")
    for button, first, last in (
        ("Next", 51, 100),
        ("Next", 101, 120),
        ("Previous", 51, 100),
        ("Previous", 1, 50),
    ):
        tab.get_by_role("link", name=button).press("Enter")
        expect(tab.locator(".position")).to_have_text(f"Rows {first}\N{EN DASH}{last} of 120")
        assert cells(tab, 2).all_inner_texts() == list(map(str, range(first, last + 1)))
        assert tab.locator("[rel=prev]").count() == (first > 1)
        assert tab.locator("[rel=next]").count() == (last < 120)


def test_an_older_screenshot_and_pdf_have_their_own_date(library, tab, tmp_path):
    url = library.site.url("/about")
    [then] = library.get("download", run=2, show="FetchedAt").body.decode().split()[1:]
    library.server.search("crawlers")
    tab.goto(library.server.url)
    expect(tab.get_by_label("Words")).to_be_focused()
    tab.keyboard.type("crawlers\n")
    expect(tab.locator("mark")).to_have_text("crawlers")
    press_on(tab, "Stored copy")
    expect(tab.locator(".text")).to_have_text("Open to crawlers")
    expect(tab.get_by_role("img")).to_have_js_property("naturalWidth", 1280)
    assert tab.locator(".top .soft time").get_attribute("datetime") > then
    for part in (tab.locator("figcaption"), tab.get_by_role("link", name="Save the PDF")):
        expect(part.locator("time")).to_have_attribute("datetime", then)
    name, pdf = saved(tab, "Save the PDF")
    assert (name, pdf.read_bytes()[:4]) == ("About.pdf", b"%PDF")
    tab.goto(f"{library.server.url}table?show=Pdfa&url={url}")
    assert csv_rows(saved(tab, "Download")[1])[1][1] == then
    library.product.run("export", "Page", "--columns", "Image,Content", "-o", f"{tmp_path}/files/")
    times = {row[1]: row[2] for row in csv_rows(tmp_path / "files/manifest.csv") if row[0] == url}
    assert times["About.png"] == then < times["About.html"]


@pytest.mark.parametrize("member", ["ann", "bob"])
def test_the_stored_copy_is_that_of_the_hit(library, tab, member):
    library.with_password.search(member)
    tab.goto(f"{library.with_password.url}?q=key+{member}")
    press_on(tab, "Stored copy")
    expect(tab.locator(".text mark")).to_have_text(["key", member])
    expect(tab.locator("#match")).to_be_in_viewport()
    assert tab.inner_text(".text").endswith(f"meeting.\nLocker key of {member}")
    own = tab.url.removeprefix(library.with_password.url)
    assert tab.goto(library.server.url + own).status == 404


def test_broken_urls_are_counted_and_all_downloaded_and_a_pruned_run_says_so(library, tab):
    tab.goto(library.server.url + "harvests")
    expect(tab.locator("thead th").nth(5)).to_have_text("Broken URLs")
    expect(cells(tab, 5)).to_have_text(["27", "0", "27"])
    press_on(tab, "Run 5")
    tab.get_by_text("Filter or download every broken link").click()
    links = {row[1]: row[0] for row in csv_rows(saved(tab, "Download")[1])[1:]}
    assert len(links) == 27
    assert links[library.site.url("/unlinked")] == library.site.url("/sitemap.xml")
    tab.goto(library.server.url + "harvest?run=1")
    expect(tab.locator("h1")).to_have_text("Run 1 done pruned")
    expect(tab.locator(".empty")).to_contain_text("27 broken URLs")
    for link in tab.locator("main a:not(.url)").evaluate_all("all => all.map(a => a.href)"):
        assert tab.goto(link).ok


def test_cancelling_the_password_dialog_and_trying_again_leads_back(library, browser):
    answers = [
        {"response": "CancelAuth"},
        {"response": "CancelAuth"},
        {"response": "ProvideCredentials", "username": ACCOUNT, "password": PASSWORD},
    ]
    with browser.new_context() as context:
        tab = context.new_page()
        dialog = context.new_cdp_session(tab)

        def answer(command, event, **more):
            dialog.send(f"Fetch.{command}", {"requestId": event["requestId"], **more})

        dialog.on("Fetch.requestPaused", lambda event: answer("continueRequest", event))
        dialog.on(
            "Fetch.authRequired",
            lambda event: answer("continueWithAuth", event, authChallengeResponse=answers.pop(0)),
        )
        dialog.send("Fetch.enable", {"handleAuthRequests": True})
        address = library.with_password.url + "table?theme=book&text=sea%2C+moon"
        assert tab.goto(address).status == 401
        with tab.expect_navigation():
            press_on(tab, "Sign in")
        expect(tab.locator("main")).to_contain_text("needs the administrator's account")
        press_on(tab, "Try again")
        expect(cells(tab, 1)).to_have_text(["Tides"])
        expect(tab).to_have_url(address)
        press_on(tab, "Harvests")
        expect(tab.locator("header")).to_contain_text("Administrator")
    assert not answers
    for back in ("//elsewhere.test/", "../other", "data\r\nX: 1"):
        response = library.get("sign-in", basic(), status=303, back=back)
        assert response.headers["Location"] == "./"
