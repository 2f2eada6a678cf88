"""Rounds against a shop that changes, and has outages of random kinds in random parts."""

import random

import pytest

from tests.rounds.shop import FAILING, HOLDING, changes, harvest, in_force
from tests.rounds.test_themes import renewed

ROUNDS = 10


def days(shop, seed):
    """Sets up each day, and yields whether it is a good one, as the last is."""
    chance = random.Random(seed)
    for day in range(ROUNDS):
        for n in chance.sample(sorted(shop.prices), chance.choice([0, 2, len(shop.prices)])):
            shop.prices[n] = 100 + day
        shop.prices[len(shop.prices)] = 10
        shop.outage = {}
        if day < ROUNDS - 1 and chance.random() < 0.8:
            paths = chance.sample(sorted(shop.pages()), len(shop.pages()))
            for answer in chance.sample(list(FAILING.values()), chance.randrange(3)):
                shop.fail(chance.sample(paths, chance.randrange(1, 8)), answer)
            if chance.random() < 0.6:
                # One page alone that refuses or vanishes is a real change, so these come as many.
                part = paths[: chance.randrange(len(paths) * 2 // 3, len(paths) + 1)]
                answers = chance.sample(list(HOLDING.values()), chance.choice([1, 2]))
                shop.outage |= {path: chance.choice(answers) for path in part}
        yield not shop.outage


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_harvest_loses_no_row(shop, db, seed):
    harvest(db, shop.connection)
    before = shop.pages()
    for is_good in days(shop, seed):
        outcome, rows = harvest(db, shop.connection)
        truth = shop.pages()
        now = shop.contents(row for row in in_force(db) if row["StatusCode"] == 200)
        assert all(now.get(path) in (before[path], truth[path]) for path in before)
        differing = {path for path in before if now[path] != before[path]}
        assert changes(db, outcome.run_id).keys() & before.keys() == differing
        assert (outcome.exit_status == 0) is is_good, outcome.summary()
        if outcome.has_output:
            assert shop.contents(rows).items() >= {path: now[path] for path in before}.items()
        else:
            assert now == before
        if is_good:
            assert shop.contents(rows) == now == truth
        before = {
            path: page for path, page in now.items() if page in (before.get(path), truth.get(path))
        }


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_theme_loses_no_record(shop, themes, seed):
    def prices():
        return {row["title"]: row["price"] for row in themes.records("item")}

    before, known = prices(), len(shop.prices)
    for is_good in days(shop, seed):
        outcome, now = renewed(themes), prices()
        truth = {f"Item {n}": f"{shop.prices[n]} euros" for n in range(known)}
        assert now.keys() == truth.keys()
        assert all(now[title] in (before[title], truth[title]) for title in truth)
        assert outcome.changed == sum(now[title] != before[title] for title in truth)
        assert outcome.exit_status == 0 or not is_good, outcome.summary()
        assert now == truth or outcome.exit_status != 0
        before = now
