import pytest

from tests.support.router import Router
from tests.support.site import Reply
from tests.support.web import WebServer


def test_new_changed_and_gone_with_old_and_new_values(market):
    market.schedule()
    market.round()
    first = market.changes("list")
    assert [change["change"] for change in first] == ["new"] * 10
    market.offers[3][1] = 7
    market.offers[11] = ["Offer 11", 5]
    del market.offers[6]
    market.views += 1
    market.round()
    for theme in ("list", "offer"):
        changes = sorted(market.changes(theme), key=lambda change: change["change"])
        assert [(change["change"], change["record"]["title"]) for change in changes] == [
            ("changed", "Offer 3"),
            ("gone", "Offer 6"),
            ("new", "Offer 11"),
        ]
        assert changes[0]["fields"] == {"price": {"old": 103, "new": 7}}
        assert market.prices(theme) == market.true_prices()
    assert changes[1]["Url"] == market.site.url("/offer/6")
    assert len(market.changes("list", "--after", first[-1]["cursor"])) == 3
    assert len(market.changes("list", "--since", "1h")) == 13
    assert market.changes("list", "--run", first[0]["run"]) == first
    market.product.run("export", "--theme", "offer", "-o", "out/")
    files = "".join(path.read_text() for path in (market.product.folder / "out").glob("*.xml"))
    assert 'version="2" gone="true"><title>Offer 6<' in files
    # A round with no clue due reports nothing, not the round before it.
    market.product.scrapy("theme", "-a", "theme=offer")
    assert market.changes("offer") == []


def test_the_router_gives_each_change_once(market):
    market.crawl("list")
    router, seen, cursor = Router(market.product), [], 0
    for _ in range(4):
        answer = router.ask(op="changes", theme="list", limit=4, after=cursor)
        seen += answer.rows
        cursor = answer.end["cursor"]
    assert len(seen) == 10
    assert seen == market.changes("list")
    assert router.ask(op="changes", theme="list", after=11).code == "bad_request"
    assert router.ask(op="changes", theme="lost").code == "not_stored"
    router.close()


@pytest.mark.parametrize("cut", ["depth=2", "dupRatio=50", "error", "required"])
def test_a_walk_that_is_not_whole_proves_nothing(market, cut):
    market.crawl("list")
    if cut == "required":
        market.offers[9][0] = ""
    else:
        del market.offers[9]
    if cut == "error":
        market.site.routes["/list?page=3"] = Reply(status=404)
    market.crawl("list", *[cut] * ("=" in cut), status=3 if cut == "error" else 0)
    market.site.routes.pop("/list?page=3", None)
    market.offers.pop(9, None)
    market.crawl("list")
    # Had the earlier walk reported it, this one could not.
    assert market.summary("list") == [("gone", "Offer 9")]


def test_a_record_that_moves_to_another_list_is_not_gone(market):
    market.site.routes["/sold"] = '<p class="none">'
    market.edit("list", '/list"]', f'/list", "{market.site.url("/sold")}"]')
    market.crawl("list")
    del market.offers[1]
    market.site.routes["/sold"] = Reply(status=500)
    market.crawl("list", status=3)
    market.site.routes["/sold"] = '<li><a href="/offer/1">Offer 1</a><b>101</b>'
    market.crawl("list", "width=1")
    market.crawl("list")
    assert market.changes("list", "--after", 10) == []


def test_an_item_that_slips_between_two_pages_is_not_gone(market):
    market.crawl("list")

    def second_page(request):
        market.offers.pop(10, None)
        return market.answer(request)

    market.site.routes["/list?page=2"] = second_page
    market.crawl("list")
    market.crawl("list")
    assert market.summary("list", "--after", 10) == [("gone", "Offer 10")]


def test_pages_and_attachments_revalidate(market):
    def terms(request):
        if request.headers["If-None-Match"] == '"1"':
            return Reply(status=304)
        market.bodies_sent += 1
        return Reply(b"%PDF terms", headers={"ETag": '"1"'}, type="application/pdf")

    market.site.routes["/terms"] = terms
    market.design = lambda html: f'{html}<link href="/terms">'
    market.edit("offer", "[fields]", '[fields]\nterms = { css = "link", type = "file" }')
    market.schedule()
    market.round()
    before = market.records("offer")
    market.bodies_sent = 0
    market.round()
    assert market.bodies_sent == 0
    assert market.changes("offer") == []
    market.crawl("offer", "fresh=true")
    assert market.bodies_sent == 20
    # A replay finds the attachments in the store, and a prune leaves them there.
    assert market.product.run("theme", "replay", "offer").rows == []
    market.product.run("prune", "--keep", 1)
    assert market.records("offer") == before
    assert market.count("shared_body") == 1


@pytest.mark.both_stores
def test_prune_drops_old_versions_pages_and_rounds(market):
    market.schedule()
    for price in range(4):
        market.offers[1][1] = price
        market.round()
    latest, bodies = market.changes("offer"), market.count("body")
    assert "6 crawls, 3 rounds" in market.product.run("prune", "--keep", 1).stderr
    assert market.count("body") == bodies - 6
    assert market.count("round_step") == 2
    assert market.changes("offer") == latest
    assert latest[0]["fields"] == {"price": {"old": 2, "new": 3}}
    assert len(market.changes("offer", "--after", 0)) == 11
    assert market.prices("offer") == market.true_prices()
    assert market.product.run("theme", "replay", "list").rows == []
    oldest = market.changes("offer", "--after", 0)[0]
    page = WebServer(market.product).get(f"/theme-changes?theme=offer&run={oldest['run']}")
    assert (page.status, b"has been pruned" in page.body) == (200, True)


def test_bad_requests(market):
    assert "either --site" in market.product.run("changes", status=2).stderr
    market.edit("offer", "[fields]", "[hold]\nmisfits = 0.5\n[fields]")
    assert "offer.toml, line 2: misfits must be" in market.crawl("offer", status=2).stderr
