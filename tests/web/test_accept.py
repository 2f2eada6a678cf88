import re
from html import unescape

from tests.records.market import Market, without_prices
from tests.support.web import WebServer, basic


def test_only_the_round_on_screen_is_accepted(product, serve):
    market = Market(serve, product)
    market.crawl("list")
    market.design = without_prices
    market.crawl("list", status=1)
    server = WebServer(product)

    def button():
        page = server.get("/held?theme=list", basic()).body.decode()
        return "/" + unescape(re.search(r'action="\W*(accept[^"]*)', page)[1])

    stale = button()
    market.offers[1][0] = "Unseen"
    market.crawl("list", status=1)
    refusal = server.post(stale)
    assert (refusal.status, b"later round" in refusal.body) == (409, True)
    assert market.prices("list")["Offer 1"] == 101
    assert server.post(button()).status == 303
    assert market.prices("list")["Unseen"] is None
    server.close()
