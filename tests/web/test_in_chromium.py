"""The pages as a person meets them."""

from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.web import press_on
from tests.web.scene import HOSTILE, SECRET

pytestmark = pytest.mark.both_stores
SECTIONS = ("", "data", "table", "harvests", "changes", "threads")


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


def test_an_empty_store_says_what_to_do(start_web, tab):
    server = start_web(env={})
    for address in ("?q=word", *SECTIONS):
        assert tab.goto(server.url + address).ok
        assert tab.inner_text(".empty p")
    tab.goto(server.url)
    press_on(tab, "Harvest a site")
    expect(tab).to_have_url(server.url + "start")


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
    with tab.expect_download() as file:
        press_on(tab, "Download")
    lines = Path(file.value.path()).read_text("utf-8-sig").splitlines()
    assert lines == ["title,budget", "Map the weather diaries,16500.0"]


def test_a_harvest_and_its_broken_links(scene, tab):
    tab.goto(f"{scene.server.url}harvest?run={scene.run_ids('/')[1]}")
    missing = tab.get_by_role("row").filter(has_text="/missing").locator("td:last-child a")
    expect(missing).to_have_text([scene.site.url("/about"), scene.site.url("/hostile")])


def test_signing_in_shows_what_is_private(scene, tab):
    tab.goto(scene.server.url + "threads")
    assert SECRET not in tab.content()
    tab.goto(scene.with_password.url)
    expect(tab.locator("header")).to_contain_text("Administrator")
    tab.get_by_role("link", name="Threads").click()
    expect(tab.locator(".notice.bad").first).to_contain_text(SECRET)
