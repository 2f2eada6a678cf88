"""Changes, held rounds and threads as a person meets them."""

import threading

import pytest
from playwright.sync_api import expect

from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.threads import save_thread
from marshal_crawl.web.pages.diffs import edited_text
from tests.rounds.shop import HOLDING, THEME, Shop
from tests.support.commands import wait_until
from tests.support.site import Reply, html
from tests.support.themes import Themes
from tests.support.web import press_on
from tests.web.scene import HOSTILE

CRAWL = ("theme", "-a", "theme=item", "-a", "resumePageLoad=false", "-a", "renew=true")
FILLER = "The council met and talked at length about the trams. " * 30


@pytest.fixture
def phone(tab):
    """The tab at a phone's width, at which no page may scroll sideways."""
    tab.set_viewport_size({"width": 340, "height": 700})
    return tab


def press(tab, name):
    assert tab.evaluate("document.documentElement.scrollWidth") <= 340, tab.url
    with tab.expect_navigation():
        press_on(tab, name)


@pytest.mark.both_stores
def test_a_harvest_s_changes(scene, phone):
    tab = phone
    tab.goto(f"{scene.server.url}harvest?run={scene.run_ids('/')[1]}")
    press(tab, "3 Changes")
    expect(tab.locator("del")).to_have_text(["-EUR 15,000.00"])
    expect(tab.locator("ins")).to_have_text(["+EUR 16,500.00", f"+{HOSTILE}"])
    press(tab, "Gone 1")
    expect(tab.locator("section h2")).to_have_text(["gone Old"])


@pytest.mark.both_stores
def test_a_record_s_old_and_new_value_and_its_history(scene, phone):
    tab = phone
    tab.goto(scene.server.url + "changes")
    press(tab, "project")
    expect(tab.locator("section dd").nth(1)).to_have_text("15000 → 16500")
    expect(tab.locator("section")).to_have_count(1)
    tab.get_by_label("Period").select_option("All")
    press(tab, "Show")
    expect(tab.locator("section .badge")).to_have_text(["changed"] + ["new"] * 12)
    press(tab, "History")
    expect(tab.locator("section dd:nth-of-type(2)")).to_have_text(["15000 → 16500", "15000"])
    history = tab.locator("section").all_inner_texts()
    tab.goto(scene.server.url + "table?theme=project&text=16500")
    press(tab, "Open")
    press(tab, "History")
    expect(tab.locator("section")).to_have_text(history, use_inner_text=True)


def test_a_long_value_shows_its_changed_words_with_a_few_around_them():
    stretches = edited_text(
        f"{FILLER}Spend 25 euros. {FILLER}", f"{FILLER}Spend 99 euros. {FILLER}"
    )
    (before, gone, come), (after, *_) = stretches
    assert (before[0], before[-6:], gone, come, after[:7], after[-1]) == (
        "…",
        "Spend ",
        "25",
        "99",
        " euros.",
        "…",
    )
    assert len(before + after) < 200


@pytest.mark.both_stores
def test_a_site_s_changes_through_edits_a_quiet_run_and_a_failure(product, serve, start_web, phone):
    def pages(footer, sum_spent, *more):
        paths = [*more, *(f"/{n}" for n in range(12))]
        bodies = {path: f"<p>Page {path} is about {path * 3}" for path in paths}
        bodies["/11"] = f"<p>{FILLER} It will spend {sum_spent} euros. {FILLER}"
        routes = {p: html(p, body=f"{text}<footer>{footer}</footer>") for p, text in bodies.items()}
        return routes | {"/": html("Start", *paths)}

    site, tab, server = serve(pages("Open on Mondays", "25")), phone, start_web()
    product.run("harvest", site.url())
    site.routes.update(pages("Closed for the winter", "99", "/fresh"))
    for _ in range(2):
        product.run("harvest", site.url())
    tab.goto(server.url + "changes")
    press(tab, site.origin.removeprefix("http://"))
    expect(tab.locator(".empty h2")).to_have_text("No changes in this run")
    press(tab, "run 2")
    expect(tab.locator("section .badge")).to_have_text(["changed", "changed", "template", "new"])
    expect(tab.get_by_text("Closed for the winter")).to_have_count(1)
    edit = tab.locator("section", has_text="euros")
    expect(edit.locator("mark")).to_have_text(["25", "99"])
    assert len(edit.locator("ins").inner_text()) < 200
    edit.get_by_text("History").click()
    expect(tab.locator("section .badge")).to_have_text(["changed", "new"])
    site.routes["/"] = Reply("Away", 500)
    product.run("harvest", f"{site.url()};retries=0", status=1)
    tab.goto(server.url + "changes")
    expect(tab.locator("tbody")).to_contain_text("failed")
    expect(tab.locator("td.n")).to_have_text(["\N{EN DASH}"] * 3)
    press(tab, site.origin.removeprefix("http://"))
    expect(tab.locator(".notice")).to_contain_text("Run 4 failed")
    assert "No changes" not in tab.inner_text("main")
    tab.get_by_label("Period").select_option("The last week")
    press(tab, "Show")
    expect(tab.locator(".tabs a")).to_have_text(
        ["All 17", "Changed 2", "Template 1", "Gone 0", "New 14"]
    )


@pytest.mark.both_stores
def test_a_held_harvest_is_looked_at_and_accepted(product, serve, start_web, phone):
    shop, tab, server = Shop(serve), phone, start_web()
    product.run("harvest", shop.connection)
    shop.fail(shop.items[6:], HOLDING["404"])
    product.run("harvest", shop.connection, status=1)
    assert server.request("POST", "/accept?run=2").status == 401
    tab.goto(server.url + "data")
    press(tab, "Look at it")
    expect(tab.locator(".notice")).to_contain_text("24 of 34 pages")
    expect(tab.locator("main")).to_contain_text("would remove 24 pages")
    first = tab.locator("section", has_text="would go").nth(1)
    expect(first).to_contain_text("It answered 404 Not Found")
    expect(first.locator(".halves > div")).to_contain_text(["Item 6", "Not found"])
    press(tab, "Next →")
    expect(tab.locator(".badge.gone")).to_have_count(4)
    held = tab.url
    press(tab, "Accept this round")
    expect(tab.locator(".notice")).to_contain_text("accepted. Pages: 0 changed, 0 new, 24 gone")
    assert server.post("/accept?run=2").status == 409
    tab.goto(held)
    expect(tab.locator(".empty")).to_contain_text("has been accepted")


@pytest.mark.both_stores
def test_a_theme_s_held_rounds_are_repaired_and_accepted(product, serve, start_web, phone):
    shop, tab, server = Shop(serve), phone, start_web()
    themes = Themes(product.folder, product.store)
    themes.write("item", 'options = "retries=0"\n' + THEME)
    themes.add("item", *map(shop.site.url, shop.items))
    themes.db.close()

    def held_after(old, new, paths):
        shop.outage |= {path: shop.pages()[path].replace(old, new) for path in paths}
        product.scrapy(*CRAWL, status=1)
        tab.goto(server.url + "changes")
        press(tab, "Look at it")

    product.scrapy(*CRAWL)
    # The healthy pages come first in the round.
    held_after("h1>", "h2>", shop.items[18:])
    expect(tab.locator(".fault")).to_have_count(12)
    expect(tab.locator(".fault > p").first).to_contain_text("title")
    expect(tab.locator(".fault dd").first).to_have_text("Item 18")
    expect(tab.locator("#accept")).to_contain_text("would remove no record")
    expect(tab.locator("#repair ins").first).to_contain_text("h2")

    held_after("h1>", f"h2><!-- {FILLER * 3} -->", shop.items)
    press(tab, "Propose a repair")
    expect(tab.locator("#repair .diff ins")).to_contain_text("h2")
    assert server.post("/repair?theme=item&seen=another").status == 409
    press(tab, "Apply this repair")
    expect(tab.locator(".notice")).to_contain_text("is repaired")
    assert "h2" in (product.folder / "themes/item.toml").read_text()

    shop.fail(shop.items[:4], HOLDING["404"])
    shop.outage |= {path: f"<h2>Item {path[6:]}</h2>" for path in shop.items[4:]}
    held_after("", "", [])
    expect(tab.locator(".fault").nth(4).locator("dd")).to_have_text(
        ["Item 4", "10 euros → (empty)"]
    )
    expect(tab.locator("#accept")).to_contain_text("would remove 4 records")
    press(tab, "Accept this round")
    expect(tab.locator(".notice")).to_contain_text("Records: 26 changed, 0 new, 4 gone")
    assert b"No round is held" in server.get("/held?theme=item").body


@pytest.mark.both_stores
def test_run_now_follows_its_round_or_says_why_none_can_start(product, serve, start_web, phone):
    go_on, tab = threading.Event(), phone
    site = serve({"/": html("Start", "/slow"), "/slow": lambda _: go_on.wait(100) and "Done"})
    (product.folder / "crontab.xml").write_text(
        f"""<crontab><thread name="a &amp; b?">
        <parameter><start>3600</start><period>3600</period></parameter>
        <step name="harvest"><connection>{site.url()}</connection></step></thread>
        <thread name="mistyped"><step name="harvst"/></thread></crontab>"""
    )
    server, scheduler = start_web(), product.start("schedule")
    wait_until(lambda: b" min</time>" in server.get("/threads").body)
    tab.goto(server.url + "threads")
    press(tab, "Run now")
    expect(tab.locator("h1")).to_have_text("a & b?")
    expect(tab.locator("li")).to_contain_text("running")
    expect(tab.get_by_role("link", name="Open run 1")).to_be_visible()
    go_on.set()
    expect(tab.locator("summary .badge")).to_have_text("done")
    expect(tab.locator("meta[http-equiv]")).to_have_count(0)
    press(tab, "Open run 1")
    expect(tab.locator("h1")).to_have_text("Run 1 done")

    tab.goto(server.url + "thread?name=mistyped")
    press(tab, "Run now")
    expect(tab.locator("summary .badge")).to_have_text("failed")
    expect(tab.locator("details .notice")).to_contain_text("harvst")
    with open_store(product.store) as db:
        save_thread(db, "of another crontab", "on request", None)
    assert server.post("/run-now?name=of+another+crontab").status == 303
    tab.goto(server.url + "thread?name=of+another+crontab&asked=1")
    expect(tab.locator(".notice")).to_contain_text("No scheduler has taken up the request")

    tab.goto(server.url + "thread?name=mistyped")
    scheduler.terminate()
    scheduler.wait()
    press(tab, "Run now")
    expect(tab.locator(".notice").first).to_contain_text("no scheduler is running")
