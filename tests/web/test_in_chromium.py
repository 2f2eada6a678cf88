"""The pages as a person meets them."""

import threading
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from marshal_crawl.browser.chromium import find_chromium
from tests.support.commands import wait_until
from tests.support.site import html
from tests.support.web import ACCOUNT, PASSWORD, WebServer
from tests.web.scene import HOSTILE, SECRET, build

expect.set_options(timeout=60_000)
SECTIONS = ("", "data", "table", "harvests", "changes", "threads")


@pytest.fixture(scope="module")
def browser():
    arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=arguments)


@pytest.fixture
def tab(browser):
    """It knows the password, and gives it when asked. No page may break its own policy."""
    credentials = {"username": ACCOUNT, "password": PASSWORD}
    with browser.new_context(http_credentials=credentials) as context:
        tab, complaints = context.new_page(), []
        tab.set_default_timeout(60_000)
        tab.on("console", lambda message: complaints.append(message.text))
        yield tab
        assert not [each for each in complaints if "Content Security Policy" in each]


def press_on(tab, name):
    """With Tab and Enter alone."""
    for _ in range(60):
        tab.keyboard.press("Tab")
        if tab.evaluate("document.activeElement.textContent.trim()") == name:
            assert tab.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
            return tab.keyboard.press("Enter")
    raise AssertionError(f"The keyboard does not reach {name}.")


def full_pages(scene):
    run, hostile = scene.run_ids("/")[1], urlencode({"url": scene.site.url("/hostile")})
    return [
        *SECTIONS,
        "?q=script+OR+onerror",
        f"row?{hostile}",
        f"table?table=Page-AHref&{hostile}&show=all",
        "table?theme=project",
        "theme-changes?theme=project&days=1",
        "held?theme=detail",
        "thread?name=projects",
        f"harvest?run={run}",
        f"site-changes?run={run}",
    ]


def test_every_page_fits_a_phone_and_runs_nothing(scene, tab):
    tab.set_viewport_size({"width": 340, "height": 700})
    scene.server.search("onerror")
    showing = 0
    for address in full_pages(scene):
        assert tab.goto(scene.server.url + address).ok
        assert tab.evaluate("document.documentElement.scrollWidth") <= 340, address
        assert tab.locator("h1").count() == 1
        assert tab.locator("script, img, [href^=javascript]").count() == 0, address
        unnamed = "input:not([type=hidden], [aria-label], label *), select:not([aria-label])"
        assert tab.locator(unnamed).count() == 0, address
        showing += HOSTILE in tab.inner_text("main")
    assert showing == 4


def test_an_empty_store_says_what_to_do(product, tab):
    server = WebServer(product, env={})
    for address in ("?q=word", *SECTIONS[1:]):
        assert tab.goto(server.url + address).ok
        assert tab.inner_text(".empty p")
    server.close()


def test_from_a_search_to_a_screenshot_and_a_pdf_by_keyboard(scene, tab):
    scene.server.search("crawlers")
    tab.goto(scene.server.url)
    expect(tab.get_by_label("Words")).to_be_focused()
    tab.keyboard.type("crawlers\n")
    expect(tab.locator("mark")).to_have_text("crawlers")
    press_on(tab, "Stored copy")
    expect(tab.get_by_role("img")).to_have_js_property("naturalWidth", 1280)
    with tab.expect_download() as pdf:
        press_on(tab, "Save the PDF")
    assert pdf.value.suggested_filename == "About.pdf"
    assert Path(pdf.value.path()).read_bytes().startswith(b"%PDF")


def test_filtering_a_theme_choosing_columns_and_downloading(scene, tab):
    tab.goto(scene.server.url + "data")
    press_on(tab, "project")
    expect(tab.locator("tbody tr")).to_have_count(12)
    tab.get_by_text("Columns: 4 of 4").press("Enter")
    for name in ("link", "Url"):
        tab.get_by_role("checkbox", name=name).press("Space")
    tab.get_by_label("Text").fill("map the w")
    tab.keyboard.press("Enter")
    expect(tab.locator("tbody td")).to_have_text(["Open", "Map the weather diaries", "16500"])
    tab.get_by_label("All columns").uncheck()
    with tab.expect_download() as file:
        press_on(tab, "Download")
    lines = Path(file.value.path()).read_text().splitlines()
    assert lines == ["title,budget", "Map the weather diaries,16500.0"]


def test_a_harvest_its_broken_links_and_its_changes(scene, tab):
    tab.goto(f"{scene.server.url}harvest?run={scene.run_ids('/')[1]}")
    missing = tab.get_by_role("row").filter(has_text="/missing").locator("td:last-child a")
    expect(missing).to_have_text([scene.site.url("/about"), scene.site.url("/hostile")])
    press_on(tab, "3 Changes")
    expect(tab.locator("del")).to_have_text(["-EUR 15,000.00"])
    expect(tab.locator("ins")).to_have_text(["+EUR 16,500.00", f"+{HOSTILE}"])
    press_on(tab, "Gone 1")
    expect(tab.locator("section h2")).to_have_text(["gone Old"])


def test_a_record_s_old_and_new_value(scene, tab):
    tab.goto(scene.server.url + "changes")
    press_on(tab, "project")
    expect(tab.locator("section dd").nth(1)).to_have_text("15000 → 16500")
    expect(tab.locator("section")).to_have_count(1)
    tab.get_by_label("Period").select_option("All")
    press_on(tab, "Show")
    expect(tab.locator("section")).to_have_count(13)


def test_a_held_round_is_looked_at_and_accepted(product, tab):
    scene = build(product, with_captures=False)
    scene.site.close()
    assert scene.with_password.request("POST", "/accept?theme=detail").status == 401
    tab.goto(scene.with_password.url + "data")
    press_on(tab, "Look at it")
    expect(tab.locator(".notice")).to_contain_text("budget is empty in 3 of 3 records")
    expect(tab.locator("del")).to_have_text(["EUR 1,250.00", "EUR 2,500.00", "EUR 3,750.00"])
    press_on(tab, "Accept this round")
    expect(tab.locator("h1")).to_have_text("Changes of detail")
    expect(tab.locator("ins")).to_have_text(["(empty)"] * 3)
    assert b"No round is held" in scene.get("held", theme="detail").body
    scene.server.close()


def test_signing_in_shows_what_is_private(scene, tab):
    tab.goto(scene.server.url + "threads")
    assert SECRET not in tab.content()
    tab.goto(scene.with_password.url)
    expect(tab.locator("header")).to_contain_text("Administrator")
    tab.get_by_role("link", name="Threads").click()
    expect(tab.locator(".notice.bad").first).to_contain_text(SECRET)


def test_run_now_and_the_harvest_that_it_starts(product, serve, tab):
    go_on = threading.Event()
    site = serve({"/": html("Start", "/slow"), "/slow": lambda _: go_on.wait(100) and "Done"})
    (product.folder / "crontab.xml").write_text(
        f"""<crontab><thread name="a &amp; b?">
        <parameter><start>3600</start><period>3600</period></parameter>
        <step name="harvest"><connection>{site.url()}</connection></step></thread></crontab>"""
    )
    server = WebServer(product)
    product.start("schedule")
    wait_until(lambda: b" min</time>" in server.get("/threads").body)
    tab.goto(server.url + "threads")
    press_on(tab, "Run now")
    expect(tab.locator("h1")).to_have_text("a & b?")
    wait_until(lambda: b"1 of 2 URLs" in server.get("/harvest?run=1").body)
    tab.goto(server.url + "harvest?run=1")
    expect(tab.get_by_role("progressbar")).to_have_js_property("position", 0.5)
    go_on.set()
    expect(tab.locator("h1")).to_have_text("Run 1 done")
    server.close()
