"""Changes, held rounds and threads as a person meets them."""

import threading

import pytest
from playwright.sync_api import expect

from tests.support.commands import wait_until
from tests.support.site import html
from tests.support.web import press_on
from tests.web.scene import HOSTILE, build

pytestmark = pytest.mark.both_stores


def test_a_harvest_s_changes(scene, tab):
    tab.goto(f"{scene.server.url}harvest?run={scene.run_ids('/')[1]}")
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
    scene.close()


def test_run_now_and_the_harvest_that_it_starts(product, serve, start_web, tab):
    go_on = threading.Event()
    site = serve({"/": html("Start", "/slow"), "/slow": lambda _: go_on.wait(100) and "Done"})
    (product.folder / "crontab.xml").write_text(
        f"""<crontab><thread name="a &amp; b?">
        <parameter><start>3600</start><period>3600</period></parameter>
        <step name="harvest"><connection>{site.url()}</connection></step></thread></crontab>"""
    )
    server = start_web()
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
