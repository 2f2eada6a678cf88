"""The two ways to start work from a page, and what they may not do."""

import csv
import threading
from urllib.parse import urlencode

import pytest
from openpyxl import load_workbook
from playwright.sync_api import expect

from marshal_crawl.demo.pages import pages
from tests.support.commands import wait_until
from tests.support.site import html
from tests.support.web import ADMINISTRATOR, WebServer, press_on

FORM = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "text/html"}
STAFF = "<table><tr><th>Name</th><th>Room</th></tr>{}</table>".format(
    "".join(f"<tr><td>=Clerk {n}</td><td>{100 + n * 7}</td></tr>" for n in range(4))
)


def paste(tab, server, text, *keys):
    tab.goto(server.url + "start")
    expect(tab.get_by_label("URL")).to_be_focused()
    tab.keyboard.insert_text(text)
    for key in (*keys, "Enter"):
        tab.keyboard.press(key)


def download(tab, name):
    with tab.expect_download() as started:
        press_on(tab, name)
    return started.value


def fits_a_phone(tab):
    return tab.evaluate("document.documentElement.scrollWidth") <= 340


@pytest.mark.both_stores
def test_a_site_s_pages_and_a_list(product, serve, start_web, tab):
    go_on = threading.Event()
    site = serve({"/": html("Start", "/slow"), "/slow": lambda _: go_on.wait(100) and "Done"})
    server = start_web()
    tab.set_viewport_size({"width": 340, "height": 700})
    paste(tab, server, site.url() + ";maxDepht=2")
    expect(tab.get_by_role("alert")).to_contain_text("maxDepth")
    expect(tab.get_by_label("URL")).to_have_value(site.url() + ";maxDepht=2")
    for _ in range(2):
        paste(tab, server, f" {site.url()} ")
        expect(tab.locator("h1")).to_have_text("Run 1 running")
    tab.goto(server.url + "start")
    assert fits_a_phone(tab)
    press_on(tab, "Stop")
    expect(tab.locator("h1")).to_have_text("Run 1 interrupted")
    paste(tab, server, site.url())
    expect(tab.locator("h1")).to_have_text("Run 1 running")
    go_on.set()
    expect(tab.locator("h1")).to_have_text("Run 1 done")

    routes = pages()
    routes["/projects"] = routes["/projects"].replace("</ul>", f"</ul>{STAFF}", 1)
    paste(tab, server, serve(routes).url("/projects"), "Tab", "ArrowDown")
    expect(tab.locator("h1")).to_have_text("This list preview")
    expect(tab.locator("main")).to_contain_text("The list goes on to a next page.")
    assert fits_a_phone(tab)
    first = tab.url
    tab.get_by_label("With details").check()
    press_on(tab, "Get all records")
    expect(tab.locator("h1")).to_have_text("12 records done")
    expect(tab.locator("main")).to_contain_text("and 12 detail pages")
    with download(tab, "CSV").path().open(encoding="utf-8-sig", newline="") as file:
        assert len({row["title"] for row in csv.DictReader(file)}) == 12

    tab.goto(first)
    tab.get_by_label("Clerk 0").check()
    press_on(tab, "Show this choice")
    expect(tab.locator("thead th")).to_have_text(["name", "room"], ignore_case=True)
    press_on(tab, "Get all records")
    expect(tab.locator("h1")).to_have_text("4 records done")
    sheet = download(tab, "Download for Excel")
    assert sheet.suggested_filename == "127.0.0.1-list.xlsx"
    with sheet.path().open("rb") as file:
        name, room = load_workbook(file).active[2][:2]
    assert (name.value, name.data_type, room.value) == ("=Clerk 0", "s", 100)
    assert len(product.sql("SELECT id FROM run")) == 1


def test_with_no_administrator_the_page_says_how_to_set_one(start_web, tab):
    tab.goto(start_web(env={}).url + "start")
    expect(tab.locator("main")).to_contain_text("MARSHAL_PASSWORD=")
    expect(tab.locator("main form")).to_have_count(0)


def test_a_start_is_a_remote_request(product, serve):
    site = serve(pages())
    arguments = ("--web", "--web-port", "0", "--public-only")
    server = WebServer(product, *arguments, command="serve", env=ADMINISTRATOR | {"KEY": "k"})

    def start(what, more="", headers=None):
        body = urlencode({"connection": site.url("/projects") + more, "what": what})
        return server.post("/start", body, FORM | (headers or {}))

    for what in ("site", "list"):
        assert server.request("POST", "/start", f"what={what}", FORM).status == 401
        assert start(what, headers={"Sec-Fetch-Site": "cross-site"}).status == 403
        for more, cause in (
            (";cookies=cookies.txt", b"cannot give the option cookies"),
            (";retries=50", b"more than a request may ask"),
            (";password=${KEY}", b"environment"),
            ("?key=${KEY}", b"environment"),
        ):
            refusal = start(what, more)
            assert (refusal.status, cause in refusal.body) == (400, True), (what, more)
        address = "/" + start(what).headers["Location"]
        wait_until(lambda at=address: b"private address" in server.get(at).body)
    assert not site.requests
    server.close()
