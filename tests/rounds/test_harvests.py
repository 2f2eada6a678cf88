"""What a harvest makes of a site's bad day."""

import pytest

from marshal_crawl.errors import RunFailed, StoreError
from marshal_crawl.harvest import publish
from marshal_crawl.store.pages import holds
from marshal_crawl.store.prune import Retention, prune
from tests.rounds.shop import FAILING, HOLDING, Shop, changes, harvest, in_force
from tests.support.site import Reply, html


@pytest.mark.parametrize("kind", HOLDING)
def test_a_round_that_goes_bad_midway_is_held_until_a_good_one(shop, db, kind):
    harvest(db, shop.connection)
    before = in_force(db)
    shop.prices[0] = 11
    shop.fail(shop.items[6:], HOLDING[kind])
    for _ in range(2):
        outcome, rows = harvest(db, shop.connection)
        assert (outcome.state, outcome.exit_status, len(rows)) == ("held", 1, 34)
        assert "24 of 34 pages" in outcome.message
        prune(db, Retention(keep=1))
        assert (in_force(db), changes(db, outcome.run_id)) == (before, {})
    assert [run.id for run in holds.held_runs(db)] == [outcome.run_id]
    shop.outage = {}
    outcome, _ = harvest(db, shop.connection)
    assert (outcome.state, changes(db, outcome.run_id)) == ("done", {"/item/0": "changed"})
    assert holds.held_runs(db) == []


def test_real_changes_pass(shop, db):
    harvest(db, shop.connection)
    shop.prices = {n: f"now only {n + 20}" for n in shop.prices if n > 5}
    outcome, _ = harvest(db, shop.connection)
    assert (outcome.state, len(changes(db, outcome.run_id))) == ("done", 33)
    assert shop.contents(in_force(db)) == shop.pages()


def test_one_refused_section_of_many_is_held_by_what_lies_below_it(serve, db):
    shop = Shop(serve, shelves=6)
    harvest(db, shop.connection)
    shop.fail(["/shelf/2"], HOLDING["403"])
    assert "11 of 67 pages are refused" in harvest(db, shop.connection)[0].message


def test_a_robots_txt_that_shuts_out_most_pages_is_held_until_accepted(shop, db):
    harvest(db, shop.connection)
    shop.site.routes["/robots.txt"] = Reply("User-agent: *\nDisallow: /item/", type="text/plain")
    outcome, _ = harvest(db, shop.connection)
    assert "robots.txt disallows it" in outcome.message
    publish.accept_run(db, outcome.run_id)
    assert harvest(db, shop.connection)[0].state == "done"


@pytest.mark.both_stores
def test_accept_takes_the_round_that_was_shown_and_removes_what_it_said(shop, db):
    harvest(db, shop.connection)
    shop.prices = {0: 11, 1: 10, 2: 10}
    shop.fail(["/item/1"], HOLDING["404"])
    earlier, held = (harvest(db, shop.connection)[0] for _ in range(2))
    assert "the site shrank from 34 pages to 7" in held.message
    first, *rest = holds.held_pages(db, held.run_id)
    assert (first.url, first.cause) == (shop.site.url("/item/1"), "It answered 404 Not Found")
    assert {page.cause for page in rest} == {"No page links to it"}
    assert holds.count_held_pages(db, held.run_id) == (28, 28)
    with pytest.raises(RunFailed, match="a later round has taken its place"):
        publish.accept_run(db, earlier.run_id)
    assert publish.accept_run(db, held.run_id) == {"changed": 4, "gone": 28}
    assert len(in_force(db)) == 7
    outcome, _ = harvest(db, shop.connection)
    assert (outcome.state, changes(db, outcome.run_id)) == ("done", {})


@pytest.mark.both_stores
def test_pages_that_fail_keep_their_rows_and_the_walk_goes_on(shop, db):
    _, good = harvest(db, shop.connection)
    shop.prices[21] = 11
    shop.outage = dict(zip(["/shelf/0", *shop.items], FAILING.values(), strict=False))
    for expected in ({"/item/21": "changed"}, {}):
        outcome, rows = harvest(db, shop.connection)
        assert (outcome.exit_status, changes(db, outcome.run_id)) == (3, expected)
        assert "7 pages are missing" in outcome.summary()
        assert shop.contents(rows) == shop.contents(in_force(db)) == shop.pages()
        kept = [row | {"Error": None} for row in rows if row["Error"]]
        assert kept == [row for row in good if row["Url"] in map(shop.site.url, shop.outage)]
        prune(db, Retention(keep=1))


def test_a_start_page_that_fails_the_run_is_no_answer(shop, db):
    for is_up in (False, True, False):
        shop.outage = {} if is_up else {"/": HOLDING["403"]}
        outcome, _ = harvest(db, shop.connection)
        assert outcome.state == ("done" if is_up else "failed")
        assert set(changes(db, outcome.run_id).values()) == ({"new"} if is_up else set())
    assert shop.contents(in_force(db)) == shop.pages()


def test_a_deleted_page_is_gone_beside_one_that_is_always_broken(shop, db):
    shop.fail(["/item/0"], FAILING["500"])
    harvest(db, shop.connection)
    del shop.prices[1]
    outcome, _ = harvest(db, shop.connection)
    assert changes(db, outcome.run_id) == {"/shelf/1": "changed", "/item/1": "gone"}


def test_the_pages_of_a_sitemap_that_fails_are_still_fetched(serve, db):
    site = serve({"/": html("Home"), "/a": html("A", "/b"), "/b": html("B")})
    site.routes["/sitemap.xml"] = Reply(site.url("/a"), type="text/plain")
    connection = site.url() + ";sitemaps=true;retries=0"
    harvest(db, connection)
    site.routes["/sitemap.xml"] = FAILING["503"]
    for _ in range(2):
        outcome, rows = harvest(db, connection)
        assert (outcome.state, [row["Title"] for row in rows]) == ("incomplete", ["Home", "A", "B"])


@pytest.mark.parametrize("step", ["save_held_pages", "declare_gone"])
def test_a_run_that_is_cut_off_at_its_end_carries_on(shop, db, monkeypatch, step):
    def break_down(*_):
        raise StoreError("The disk is full.")

    harvest(db, shop.connection)
    shop.prices[0] = 11
    del shop.prices[1]
    if is_bad_day := step == "save_held_pages":
        shop.fail(shop.items[6:], HOLDING["notice"])
    with monkeypatch.context() as patch:
        patch.setattr(holds if is_bad_day else publish, step, break_down)
        first, _ = harvest(db, shop.connection)
    shop.outage = {}
    outcome, rows = harvest(db, shop.connection)
    assert (first.state, outcome.state, outcome.run_id) == ("interrupted", "done", first.run_id)
    assert shop.contents(rows) == shop.contents(in_force(db)) == shop.pages()
    expected = {"/item/0": "changed", "/shelf/1": "changed", "/item/1": "gone"}
    assert changes(db, outcome.run_id) == expected
