import pytest

from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.themes import holds, release, staging
from marshal_crawl.store.themes.staging import Stage
from tests.records.market import without_prices
from tests.support.commands import wait_until
from tests.support.site import Reply

DESIGNS = {
    "10 of 10 pages no longer fit": lambda html: html.replace("h1", "h2"),
    "price is empty in 10 of 10 records": without_prices,
    "now give one and the same record": lambda html: "<h1>Not found</h1><b>404</b>",
}


@pytest.fixture
def crawled(market):
    market.schedule()
    market.round()
    return market


def published(market, folder):
    """The upload and the index read the log that `changes` prints."""
    product = market.product
    product.run("export", "--theme", "offer", "-o", f"{folder}/")
    files = {path.name: path.read_text() for path in (product.folder / folder).glob("*.xml")}
    return files, product.sql("SELECT * FROM record"), market.changes("offer", "--after", 0)


@pytest.mark.parametrize("reason", DESIGNS)
def test_a_bad_round_is_held_until_a_good_one(crawled, reason):
    market = crawled
    before = published(market, "before")
    market.design = DESIGNS[reason]
    assert reason in market.crawl("offer", status=1).stderr
    assert "still looks broken" in market.product.run("theme", "replay", "offer", status=1).stderr
    assert published(market, "after") == before
    assert reason in market.product.run("status").stdout
    market.design = str
    market.offers[2][1] = 1
    # With no renewal: the clues have stayed due.
    market.product.scrapy("theme", "-a", "theme=offer")
    assert market.summary("offer", "--after", 10) == [("changed", "Offer 2")]
    assert "No round" in market.product.run("theme", "accept", "offer").stderr


def test_a_sign_in_wall_holds_the_pages_that_it_spares_too(crawled):
    market = crawled
    market.site.routes |= {f"/offer/{n}": Reply(status=403) for n in range(1, 6)}
    market.offers[9][1] = 1
    assert "5 of 10 pages" in market.crawl("offer", status=1).stderr
    market.edit("offer", "[fields]", "[hold]\nmisfits = 50\n[fields]")
    market.crawl("offer", status=3)
    assert market.summary("offer") == [("changed", "Offer 9")]


@pytest.mark.both_stores
def test_accept_releases_the_round_and_its_clues(crawled):
    market, product = crawled, crawled.product
    market.design = without_prices
    market.offers[11] = ["Offer 11", 1]
    del market.offers[1]
    market.round(status=1)
    assert market.count("clue WHERE theme = 'offer'") == 10
    market.site.requests.clear()
    assert "1 new, 9 changed, 1 gone" in product.run("theme", "accept", "list").stderr
    assert len(market.changes("list")) == 11
    assert market.count("clue WHERE theme = 'offer'") == 11
    product.scrapy("theme", "-a", "theme=list")
    assert market.site.requests == []


def test_an_accepted_field_holds_no_later_round(market):
    market.offers |= {n: [f"Offer {n}", n] for n in range(11, 61)}
    market.crawl("list")
    market.design = without_prices
    market.crawl("list", "depth=1", status=1)
    market.product.run("theme", "accept", "list")
    market.crawl("list", "depth=2")


def test_a_list_that_lost_its_next_link_is_held(market):
    market.offers |= {n: [f"Offer {n}", n] for n in range(11, 41)}
    market.crawl("list")
    market.design = lambda html: html.replace("next", "onward")
    assert "shrank from 40 records to 4" in market.crawl("list", status=1).stderr
    assert len(market.prices("list")) == 40


def test_the_bad_part_of_a_killed_round_never_comes_into_force(crawled):
    market, product = crawled, crawled.product
    before = published(market, "before")
    market.design = without_prices
    market.site.routes["/offer/8"] = Reply(delay=60)
    process = market.start_crawl("offer", "max_concurrent_connections=1")
    wait_until(lambda: market.count("staged_page") >= 2)
    process.kill()
    process.communicate()
    assert published(market, "after") == before
    market.design = str
    del market.site.routes["/offer/8"]
    product.scrapy(*market.arguments("offer", "max_concurrent_connections=1"))
    assert market.changes("offer", "--after", 10) == []


def test_replay_repairs_a_held_round_with_no_fetch(crawled):
    market, product = crawled, crawled.product
    market.design = lambda html: html.replace("h1", "h2")
    market.offers[4][1] = 9
    market.round(status=1)
    market.edit("offer", "h1", "h2")
    market.site.requests.clear()
    [shown] = product.run("theme", "replay", "offer", "--dry-run").rows
    assert shown["fields"] == {"price": {"old": 104, "new": 9}}
    assert market.prices("offer")["Offer 4"] == 104
    assert product.run("theme", "replay", "offer").rows == market.changes("offer") != []
    assert market.prices("offer") == market.true_prices()
    product.scrapy("theme", "-a", "theme=offer")
    assert market.site.requests == []


def test_replay_adds_a_field_and_brings_nothing_back(crawled):
    market, product = crawled, crawled.product
    del market.offers[10]
    market.offers[5][1] = 1
    market.round()
    for theme in ("list", "offer"):
        market.edit(theme, "[fields]", '[fields]\ncost = "b"')
        changes = product.run("theme", "replay", theme).rows
        assert {c["record"]["title"]: c["fields"] for c in changes} == {
            title: {"cost": {"old": None, "new": str(price)}}
            for title, price in market.offers.values()
        }
    market.edit("offer", 'css = "b"', 'css = "nothing"')
    assert "price is empty" in product.run("theme", "replay", "offer", status=1).stderr
    assert market.prices("offer") == market.true_prices()
    product.run("theme", "replay", "offer", "--force")
    assert set(market.prices("offer").values()) == {None}


def test_the_index_gets_a_held_round_only_once_it_is_accepted(crawled):
    market, product = crawled, crawled.product
    market.schedule(steps='<step name="indexHarvest"><theme>list</theme></step>')

    def found():
        market.round()
        return product.run("search", "Offer", "--theme", "list", status=None).stdout

    market.design = without_prices
    market.offers = {n: market.offers[n] for n in (1, 2, 3)} | {11: ["Offer Zebra", 1]}
    market.crawl("list", status=1)
    hits = found()
    assert ("Zebra" in hits, "/offer/7" in hits) == (False, True)
    product.run("theme", "accept", "list")
    hits = found()
    assert ("Zebra" in hits, "/offer/7" in hits) == (True, False)


def test_a_release_that_was_cut_off_is_carried_on(crawled):
    market = crawled
    market.design = without_prices
    del market.offers[1]
    market.crawl("list", status=1)
    with open_store(market.product.store) as db, db.transaction():
        staging.move(db, "list", Stage.SET_ASIDE, Stage.RELEASED)
        holds.clear_hold(db, "list", ["price"])
    with open_store(market.product.store) as db:
        assert next(release.release(db, "list", 1))["changed"] == 9
    assert market.product.run("theme", "accept", "list").stderr.endswith("0 changed, 1 gone.\n")


def test_a_theme_that_has_never_fitted_sends_nothing_on(market):
    output = market.product.folder / "offers.csv"
    output.write_text("earlier")
    market.edit("offer", "h1", "h2")
    steps = "".join(f'<step name="crawl"><theme>{t}</theme></step>' for t in ("list", "offer"))
    market.schedule("", f'{steps}<step name="export"><theme>offer</theme><to>{output}</to></step>')
    assert "No page has fitted the theme offer yet" in market.round(status=1).stderr
    # No clue is due in this one, but for those whose pause has ended.
    market.round(status=1)
    market.round(status=1)
    assert output.read_text() == "earlier"
    market.edit("offer", "h2", "h1")
    market.round()
    assert "Offer 10" in output.read_text()
