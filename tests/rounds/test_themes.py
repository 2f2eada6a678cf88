"""What a theme makes of a site's bad day."""

import pytest

from marshal_crawl.themes.accept import accept
from marshal_crawl.themes.held import clues_at_fault, keys_to_go
from tests.rounds.shop import FAILING, HOLDING
from tests.support.site import Reply


def renewed(themes):
    return themes.crawl("item", renew=True, resume_page_load=False)


@pytest.mark.parametrize("kind", [*HOLDING, "robots"])
def test_a_bad_round_is_held_and_the_next_recovers(shop, themes, kind):
    before = themes.records("item")
    if kind == "robots":
        shop.site.routes["/robots.txt"] = Reply("User-agent: *\nDisallow: /", type="text/plain")
    else:
        shop.fail(shop.items[6:], HOLDING[kind])
    outcome = renewed(themes)
    assert (outcome.state, outcome.exit_status) == ("held", 1)
    assert themes.records("item") == before
    shop.outage = {}
    shop.site.routes.pop("/robots.txt", None)
    shop.prices = {n: n + 20 for n in shop.prices}
    outcome = renewed(themes)
    assert (outcome.state, outcome.new, outcome.changed, outcome.gone) == ("done", 0, 30, 0)


@pytest.mark.both_stores
def test_a_deleted_item_is_gone_and_no_failure(shop, themes):
    del shop.prices[3]
    for gone in (1, 0):
        outcome = renewed(themes)
        assert (outcome.state, outcome.gone, outcome.errors) == ("done", gone, 0)
        assert themes.states("item") == {"extracted": 29, "gone": 1}
    shop.prices[3] = 10
    assert renewed(themes).new == 1


@pytest.mark.parametrize("answer", [HOLDING["400"], HOLDING["403"], FAILING["cloudflare"]])
def test_renewing_brings_back_a_clue_however_long_it_failed(shop, themes, answer):
    shop.fail(["/item/3"], answer)
    for _ in range(4):
        assert renewed(themes).exit_status == 3
    shop.outage, shop.prices[3] = {}, 11
    outcome = renewed(themes)
    assert (outcome.state, outcome.changed) == ("done", 1)


def test_an_accepted_mass_deletion_holds_no_later_round(shop, themes):
    shop.prices = dict.fromkeys(range(5), 10)
    assert "25 of 30 pages are not found" in renewed(themes).message
    assert accept(themes.db, "item")["gone"] == 25
    assert renewed(themes).state == "done"


def test_a_held_round_shows_its_faults_and_what_accept_removes(shop, themes):
    shop.fail(shop.items[:6], HOLDING["404"])
    shop.fail(shop.items[6:12], HOLDING["notice"])
    renewed(themes)
    faults = {each.url: each for each in clues_at_fault(themes.db, "item")}
    assert faults.keys() == set(map(shop.site.url, shop.outage))
    missing, changed = faults[shop.site.url("/item/0")], faults[shop.site.url("/item/6")]
    assert (missing.cause, missing.held) == ("It answered 404 Not Found", [])
    titles = [record["title"] for record in changed.in_force + changed.held]
    assert titles == ["Item 6", "One moment, please"]
    assert len(keys_to_go(themes.db, "item")) == 6 == accept(themes.db, "item")["gone"]
