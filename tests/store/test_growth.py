"""What works one way in a small store and another in a large one."""

import sqlite3
from contextlib import closing

import pytest

from marshal_crawl.harvest import seen_urls
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.themes import tiers
from tests.support.site import html

LIST = """start = ["{}"]
each = "li"
key = ["name"]
next_page = "a::attr(href)"
[fields]
name = "i"
price = "b"
"""


@pytest.mark.both_stores
def test_a_list_longer_than_any_batch_is_compared_whole(serve, product):
    def page(request):
        number = int(request.path[1:] or 0)
        some = list(prices.items())[number * 900 : (number + 1) * 900]
        items = "".join(f"<li><i>{name}</i><b>{price:0>80}</b>" for name, price in some)
        return html("List", *[f"/{number + 1}"] * (number < 4), body=items)

    prices = {f"item {n}": n for n in range(4400)}
    (product.folder / "themes").mkdir()
    (product.folder / "themes/list.toml").write_text(LIST.format(serve({"*": page}).url()))
    product.run("theme", "run", "list")
    assert len(product.sql("SELECT 1 FROM current_record WHERE tier > 0")) > 1000
    del prices["item 1"], prices["item 4399"]
    prices |= {"item 2500": 1, "item 4398": 2, "new": 3}
    rows = product.run("theme", "run", "list", "-o", "-").rows
    assert [(row["name"], int(row["price"])) for row in rows] == list(prices.items())
    changes = product.run("changes", "--theme", "list").rows
    assert sorted((each["change"], each["record"]["name"]) for each in changes) == [
        ("changed", "item 2500"),
        ("changed", "item 4398"),
        ("gone", "item 1"),
        ("gone", "item 4399"),
        ("new", "new"),
    ]


@pytest.mark.sqlite_only
def test_a_client_finds_a_page_by_its_url_with_no_scan(product):
    open_store(product.store).close()
    for view in ("page", "page_ahref", "page_image"):
        plan = product.sql(f"EXPLAIN QUERY PLAN SELECT Url FROM {view} WHERE Url = 'x'")
        assert all(step["detail"].startswith("SEARCH") for step in plan[:3]), plan


@pytest.mark.sqlite_only
def test_a_client_joins_links_to_pages_by_index_and_has_a_cache_for_that(serve, product):
    site = serve({"/": html("Home", "/a", "/b"), "/a": html("A", "/b")})
    product.harvest(site.url(), "--tables", "Page-AHref")
    join = """SELECT a.Url FROM page_ahref a JOIN page p ON p.Url = a.AbsoluteUrl
        WHERE p.StatusCode = 404"""
    with closing(sqlite3.connect(product.store)) as client:
        assert client.execute(join).fetchall() == [(site.url(),), (site.url("/a"),)]
        plan = [step[3] for step in client.execute(f"EXPLAIN QUERY PLAN {join}")]
        assert client.execute("PRAGMA cache_size").fetchone()[0] > 10_000
    assert any("latest_by_url (url_id=?)" in step for step in plan), plan
    assert not any("AUTOMATIC" in step for step in plan), plan


def test_no_tier_outgrows_its_room_and_every_row_stays_in_one(product, monkeypatch):
    monkeypatch.setattr(tiers, "_CAPACITIES", rooms := (3, 10, 30, 100))
    with open_store(product.store) as db, db.transaction():
        for key in range(250):
            db.execute("INSERT INTO theme_answer (key, headers, body) VALUES (?, '', 1)", (key,))
            tiers.merge_full_tiers(db, "theme_answer")
            sql = f"SELECT tier, count(*) FROM theme_answer WHERE {tiers.ANY_TIER} GROUP BY tier"
            counts = dict(db.query(sql))
            assert sum(counts.values()) == key + 1
            assert all(counts.get(tier, 0) < room for tier, room in enumerate(rooms))


def test_urls_are_still_known_once_they_are_fingerprints(monkeypatch):
    monkeypatch.setattr(seen_urls, "_KEPT_AS_TEXT", 100)
    seen, urls = seen_urls.SeenUrls(), [f"https://example.org/é/{n}" for n in range(5000)]
    for at in range(0, len(urls), 50):
        assert seen.unseen(urls[: at + 50 : 10]) == urls[at : at + 50 : 10]
        seen.add(urls[at : at + 50])
    assert seen.unseen([*urls, "https://example.org/"]) == ["https://example.org/"]
