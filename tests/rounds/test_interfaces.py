"""A held or incomplete harvest, as each interface shows it."""

import json
from contextlib import closing

import pytest

import marshal_crawl
from tests.records.test_notify import Hook
from tests.rounds.shop import FAILING, HOLDING
from tests.support.commands import wait_until
from tests.support.router import Router
from tests.support.site import Reply, html

SHOWN = "SELECT Url, StatusCode, Content, FetchedAt FROM page ORDER BY Url"


def test_no_interface_lets_a_held_round_through_until_it_is_accepted(shop, product):
    connection, file = shop.connection, product.folder / "pages.jsonl"
    product.run("harvest", connection, "-o", file)
    before = product.sql(SHOWN), file.read_text()
    shop.fail(shop.items[6:], HOLDING["403"])
    with closing(Router(product)) as router:
        answer = router.ask(table="Page", connection=connection)
        assert (len(answer.rows), "is held" in answer.end["error"]["message"]) == (34, True)
        router.ask(table="Page-Meta", connection=shop.site.url("/item/9"))
    product.scrapy("page", "-a", f"connection={connection}", "-O", file, status=1)
    with pytest.raises(marshal_crawl.RunFailed, match="is held"):
        list(marshal_crawl.rows("Page", connection, store=str(product.store)))
    assert "accept --site" in product.run("harvest", connection, "-o", file, status=1).stderr
    assert (product.sql(SHOWN), file.read_text()) == before
    assert product.run("status").stdout.count("24 of 34 pages are refused") == 1
    assert "24 changed" in product.run("accept", "--site", shop.site.url()).stderr
    assert sum(row["StatusCode"] == 403 for row in product.sql(SHOWN)) == 24


def test_a_crontab_tells_of_a_hold_once(shop, product, serve):
    hook = Hook(serve)
    (product.folder / "crontab.xml").write_text(
        f"""<crontab><thread name="shop"><parameter>{hook.element}</parameter>
        <step name="harvest"><connection>{shop.connection}</connection></step></thread></crontab>"""
    )
    product.run("schedule", "--once")
    shop.fail(shop.items[6:], HOLDING["notice"])
    for _ in range(2):
        product.run("schedule", "--once", status=1)
    shop.outage = {}
    product.run("schedule", "--once")
    assert hook.titles == ["shop: 34 new", "shop: failed", "shop: recovered"]


def test_documents_keep_a_failed_page_and_are_held_like_pages(shop, product):
    file = product.folder / "documents.jsonl"
    command = ("documents", shop.connection, "-o", file)
    product.run(*command)
    before = file.read_text()
    shop.fail(["/shelf/1"], FAILING["503"])
    product.run(*command, status=3)
    shop.fail(shop.items[6:], HOLDING["notice"])
    product.run(*command, status=1)
    assert file.read_text() == before


def test_a_stopped_run_replaces_no_file(shop, product):
    file = product.folder / "pages.jsonl"
    file.write_text("earlier")
    stop = ("-s", "CLOSESPIDER_PAGECOUNT=2")
    product.scrapy("page", "-a", f"url={shop.site.url()}", "-O", file, *stop, status=3)
    assert file.read_text() == "earlier"


def test_a_missing_image_makes_a_run_incomplete_and_keeps_its_file(serve, product):
    site = serve({"/": html(body="<img src=/a><img src=/b>"), "*": Reply("GIF", type="image/gif")})
    connection = site.url() + ";tables=all;retries=0"
    product.harvest(connection)
    site.routes |= {"/a": None, "/b": HOLDING["403"]}
    assert f"{site.url('/a')}: No answer" in product.harvest(connection, status=3).stderr
    assert product.sql("SELECT Original FROM page_image") == [{"Original": b"GIF"}] * 2


def test_an_image_that_failed_before_a_stop_is_still_missed(serve, product):
    pages = {"/": html("", "/1", body="<img src=/a>"), "/1": Reply(html(), delay=60), "/a": None}
    site = serve(pages)
    connection = site.url() + ";tables=all;retries=0"
    process = product.start("harvest", connection)
    wait_until(lambda: site.count("/1"))
    process.kill()
    process.communicate()
    site.routes["/1"] = html()
    assert f"{site.url('/a')}: No answer" in product.harvest(connection, status=3).stderr


def test_the_summary_names_what_robots_txt_kept_from_a_script(serve, product):
    script = "<script>fetch('/data').then(r => r.text()).then(t => document.title = t)</script>"
    robots = Reply("User-agent: *\nDisallow: /data", type="text/plain")
    site = serve({"/": script, "/data": json.dumps("Prices"), "/robots.txt": robots})
    summary = product.harvest(site.url() + ";javascript=true").stderr
    assert f"Shown without {site.url('/data')}" in summary


def test_assets_and_the_index_wait_with_their_pages(shop, product):
    def shown():
        files = product.sql("SELECT Original FROM page_image")
        hits = product.run("search", "moment", status=None).stdout
        return files, "/item/" in hits

    shop.outage = {
        "/item/0": html("Shop", body="<img src=/i>"),
        "/i": Reply("old", type="image/gif"),
    }
    connection = shop.connection + ";tables=all;keys=id;skip_link_with_matching_url=never;workers=2"
    product.harvest(connection)
    shop.fail(["/i"], Reply("new", type="image/gif"))
    shop.fail(shop.items[6:], HOLDING["notice"])
    product.harvest(connection, status=1)
    assert shown() == ([{"Original": b"old"}], False)
    product.run("accept", "--site", shop.site.url())
    assert shown() == ([{"Original": b"new"}], True)
