import asyncio

import pytest

from marshal_crawl.download.addresses import Reach, reach_of
from marshal_crawl.download.network import Network
from marshal_crawl.download.session import Session
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Problem
from marshal_crawl.model.options import Options
from marshal_crawl.model.site import Site
from tests.support.site import html, redirect

PUBLIC = "93.184.216.34"


class Unplugged(Network):
    """Resolves from a table, and records what it is told to send instead of sending it."""

    def __init__(self, names, redirects=()):
        self.names, self.redirects, self.sent = names, dict(redirects), []
        super().__init__()

    async def addresses(self, host):
        return self.names[host] if host in self.names else await super().addresses(host)

    async def send(self, exchange, reach):
        self.sent.append((exchange.url, exchange.addresses))
        target = self.redirects.get(exchange.url)
        headers = [("Location", target)] if target else []
        return FetchResult(exchange.url, 302 if target else 200, headers=headers, body=Body())


def get(network, *urls, between=lambda: None):
    async def main():
        session = Session(network, Site("http://site.test/"), Options(delay=0, proxy=""))
        answers = []
        for url in urls:
            answers.append(await session.get(url))
            between()
        return answers

    return asyncio.run(main())


@pytest.mark.parametrize(
    ("address", "reach"),
    [
        (PUBLIC, Reach.PUBLIC),
        ("2606:4700::1", Reach.PUBLIC),
        ("64:ff9b::5db8:d822", Reach.PUBLIC),
        *[
            (address, Reach.PRIVATE)
            for address in (
                *("127.0.0.9", "10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1", "0.0.0.0"),
                *("224.0.0.1", "::1", "::", "fd12::1", "fec0::1", "::ffff:10.0.0.1"),
                *("64:ff9b::7f00:1", "2002:7f00:1::"),
            )
        ],
        ("169.254.1.1", Reach.LINK_LOCAL),
        ("fe80::1", Reach.LINK_LOCAL),
    ],
)
def test_reach(address, reach):
    assert reach_of(address) == reach


def test_a_public_site_cannot_lead_inwards():
    names = {"site.test": [PUBLIC], "inner.test": ["127.0.0.2"], "mixed.test": ["::1", PUBLIC]}
    network = Unplugged(names, {"http://site.test/out": "http://inner.test/"})
    inward = ["http://127.0.0.1/", "http://[::1]/", "http://inner.test/", "http://site.test/out"]
    *refused, mixed = get(network, *inward, "http://mixed.test/")
    assert [answer.problem for answer in refused] == [Problem.REFUSED] * 4
    assert "private address" in refused[0].error
    assert mixed.status == 200
    assert {addresses for _, addresses in network.sent} == {(PUBLIC,)}


def test_a_name_that_turns_inwards_later_is_refused():
    names = {"site.test": [PUBLIC]}
    network = Unplugged(names)
    turn = lambda: names.update({"site.test": ["127.0.0.1"]})  # noqa: E731
    first, second = get(network, "http://site.test/", "https://site.test/", between=turn)
    assert (first.status, second.problem) == (200, Problem.REFUSED)


def test_a_private_site_reaches_private_addresses_but_not_link_local_ones():
    network = Unplugged({"site.test": ["127.0.0.1"], "link.test": ["169.254.1.1"]})
    neighbour, link_local = get(network, "http://127.0.0.2/", "http://link.test/")
    assert (neighbour.status, link_local.problem) == (200, Problem.REFUSED)


def test_the_guard_holds_for_links_assets_and_redirects_of_a_whole_harvest(serve, product):
    inner = serve({"*": "secret"}, host="127.0.0.2")
    images = f'<img src="{inner.url()}"><img src="/out"><img src="http://inner.test:{inner.port}">'
    # The start page's name does not resolve here, so behind a proxy it counts as public.
    proxy = serve(
        {
            "http://site.test/": html("", inner.url(), body=images),
            "http://site.test/out": redirect(inner.url()),
        }
    )
    env = {"MARSHAL_HOSTS": "inner.test=127.0.0.2,*=", "http_proxy": proxy.origin}
    connection = "http://site.test;domains=127.0.0.2;tables=all;delay=0"
    link = product.harvest(connection, env=env, status=3).rows[1]
    rows = [link, *product.export("Page-Image")]
    assert ["private address" in row["Error"] for row in rows] == [True] * 4
    assert all(request.path.startswith("http://site.test/") for request in proxy.requests)
    assert inner.requests == []
