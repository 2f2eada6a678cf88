"""A board changes at random between rounds, some of them killed, cut short or redesigned."""

import random
from collections import Counter
from itertools import count

import pytest

from marshal_crawl.changes.records import changes_of_theme
from marshal_crawl.store.db.connect import open_store
from tests.records.market import without_prices
from tests.support.commands import wait_until

TROUBLES = ["kill", "kill", "redesign", "redesign and kill", "depth", "none"]


def mutate(market, dice, numbers):
    market.views += 1
    for n in dice.sample(sorted(market.offers), dice.randint(0, 2)):
        del market.offers[n]
    for n in dice.sample(sorted(market.offers), dice.randint(0, 3)):
        market.offers[n][1] = dice.randrange(1000)
    for _ in range(dice.randint(1, 3)):
        n = next(numbers)
        market.offers[n] = [f"Offer {n}", dice.randrange(1000)]


def difference(old, new):
    changes = [("gone", title, None, None) for title in old.keys() - new.keys()]
    changes += [("new", title, None, new[title]) for title in new.keys() - old.keys()]
    both = old.keys() & new.keys()
    return Counter(changes + [("changed", t, old[t], new[t]) for t in both if old[t] != new[t]])


def reported(change):
    kind, record = change["change"], change["record"]
    if kind == "changed":
        assert list(change["fields"]) == ["price"]
        return kind, record["title"], *change["fields"]["price"].values()
    return kind, record["title"], None, record["price"] if kind == "new" else None


def kill_a_round(market, dice):
    """Requests are slowed, so that the kill falls between the commits of a step."""
    answer, site = market.answer, market.site
    site.routes["*"] = lambda request: site.closing.wait(0.15) or answer(request)
    site.requests.clear()
    most = dice.randint(2, 6 + len(market.offers))
    process = market.product.start("schedule", "--once")
    wait_until(lambda: len(site.requests) >= most or process.poll() is not None)
    process.kill()
    process.communicate()
    site.routes["*"] = answer


@pytest.mark.parametrize("seed", [1, 2])
def test_changes_are_the_true_difference(market, seed):
    dice, numbers = random.Random(seed), count(100)
    market.schedule()
    market.round()
    cursors = dict.fromkeys(("list", "offer"), 10)
    for trouble in dice.sample(TROUBLES, len(TROUBLES)):
        old = market.true_prices()
        mutate(market, dice, numbers)
        if "redesign" in trouble:
            market.design = without_prices
        if "kill" in trouble:
            kill_a_round(market, dice)
        elif trouble == "redesign":
            market.round(status=1)
        elif trouble == "depth":
            market.crawl("list", "depth=1")
        market.design = str
        market.round()
        for theme, cursor in cursors.items():
            with open_store(market.product.store) as db:
                changes = list(changes_of_theme(db, theme, cursor))
            truth = difference(old, market.true_prices())
            assert Counter(map(reported, changes)) == truth, (trouble, theme)
            cursors[theme] = changes[-1]["cursor"]
    assert market.prices("list") == market.prices("offer") == market.true_prices()
