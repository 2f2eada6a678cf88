"""SiteSpider in place of CrawlSpider."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor

from marshal_crawl.spiders.links import CachingLinkExtractor
from tests.support.commands import wait_until
from tests.support.site import Reply, html, redirect

SHOP = """
class Offer(scrapy.Item):
    url = scrapy.Field()
    day = scrapy.Field(serializer=lambda day: day.strftime("%d.%m."))
    seller = scrapy.Field()

class Rules:
    rules = [
        Rule(LinkExtractor(allow="/item/"), callback="item", errback="lost", cb_kwargs={"n": 1}),
        Rule(LinkExtractor(allow="/list/", restrict_css="nav"), process_request="marked"),
        Rule(LinkExtractor(allow=r"\\d/$"), callback="scrape"),
    ]

    def __init__(self, origin, **kwargs):
        self.start_urls = [origin + path for path in ("/item/gone", "/", "/other")]
        super().__init__(**kwargs)

    def marked(self, request, response):
        request.meta["mark"] = "list"
        return None if "secret" in request.url else request

    def scrape(self, response):
        yield {"home": response.url}

    def item(self, response, n):
        meta = response.meta
        yield {"url": response.url, "n": n, "title": response.css("title::text").get()}
        if response.url.endswith("/1"):
            yield {"text": meta["link_text"], "depth": meta["depth"]}
        if response.url[-1] in "12":
            offer = Offer(url=response.url, day=datetime.date(2020, 2, 1))
            yield response.follow("/seller", self.seller, meta={"offer": offer}, dont_filter=True)

    def seller(self, response):
        response.meta["offer"]["seller"] = response.text
        yield response.meta["offer"]

    def lost(self, failure):
        yield {"lost": failure.request.url, "status": failure.value.response.status}

class Ours(Rules, SiteSpider):
    name = "ours"

class Stock(Rules, CrawlSpider):
    name = "stock"
    custom_settings = {"COOKIES_ENABLED": False}
"""


@pytest.mark.both_stores
def test_the_same_class_gives_the_items_and_requests_of_a_crawl_spider(serve, product, project):
    lists = '<nav><a href="/list/1">1</a><a href="/list/secret">s</a></nav><a href="/list/no">'
    site = serve(
        {
            "/": html("", "/item/1", "item/1#top", "/item/old", "/item/x.pdf", "/no", body=lists),
            "/other": html("", "/item/moved", "/item/gone", "/item/refresh"),
            "/list/1": html("", "../item/2", "/", "/item/q?b=1&a=2", "/item/q?a=2&b=1"),
            "/item/old": redirect("/item/2", 301),
            "/item/moved": redirect("/item/3", 301),
            "/item/refresh": '<meta http-equiv="refresh" content="0;url=/item/4">',
            "/item/gone": Reply(status=404),
            "/seller": "Ann",
            "*": lambda request: html(request.path, "/item/unfollowed"),
        }
    )
    project(SHOP)
    results = []
    for name in ("ours", "stock"):
        site.requests.clear()
        result = product.scrapy(name, "-a", f"origin={site.origin}", "-O", "-:jsonl")
        rows = result.rows
        if name == "ours":
            assert "more read for links" in result.stderr and "no_document" not in result.stderr
        results.append((sorted(json.dumps(row, sort_keys=True) for row in rows), set(site.paths())))
    for ours, stock in zip(*results, strict=True):
        assert ours == stock
    assert len(results[0][0]) == 11


def test_a_killed_crawl_gives_every_item_once(serve, product, project):
    items = [f"/item/{n}" for n in range(40)]
    site = serve({"/": html("", *items), "/item/20": Reply(delay=600), "*": html("", "/item/0")})
    project(
        """
        @dataclasses.dataclass
        class Found:
            url: str
            referer: str

        class Shop(SiteSpider):
            name = "shop"
            start_urls = ["http://never.test/"]
            rules = [Rule(LinkExtractor(allow="/item/"), callback="item")]

            def item(self, response):
                if response.url.endswith("/39"):
                    raise KeyError("price")
                yield Found(response.url, response.request.headers["Referer"].decode())
        """
    )
    arguments = ("crawl", "shop", "-a", f"url={site.url()}", "-O", "-:jsonl")
    process = product.start(*arguments, module="scrapy")
    wait_until(lambda: site.count("/item/39"))
    wait_until(lambda: product.sql("SELECT count(documents) AS n FROM visit") == [{"n": 38}])
    process.kill()
    site.routes["/item/20"] = html()
    site.requests.clear()
    process = product.start(*arguments, module="scrapy")
    output, messages = process.communicate(timeout=100)
    expected = [{"url": site.url(path), "referer": site.url()} for path in items[:39]]
    assert list(map(json.loads, output.splitlines())) == expected
    assert set(site.paths()) - {"/", "/item/39"} == {"/item/20"}
    assert process.returncode == 3
    assert "/item/39: Your code raised KeyError('price')" in messages


def test_what_it_cannot_do_is_refused_with_advice(serve, product, project):
    site = serve({"/": html()})
    project(
        """
        class Shop(SiteSpider):
            name = "shop"

            def parse_start_url(self, response):
                yield response.follow("/a", **eval(self.how))
        """
    )
    for how, advice in {
        "dict(method='POST')": "holds only GET requests. Use a scrapy.Spider",
        "dict(callback=lambda r: [])": "Make it a method of the spider",
        "dict(meta={'playwright': True})": "Give the option javascript=true",
    }.items():
        options = ("-a", f"url={site.url()}", "-a", f"how={how}")
        assert advice in product.scrapy("shop", *options, status=2).stderr
    assert set(site.paths()) == {"/"}


def test_rules_with_no_callback_choose_the_pages_of_the_table(serve, product, project):
    site = serve(
        {"*": html("", "/a/1", "/b/1"), "/a/1": html("", "/a/2"), "/a/2": html("", "/a/3")}
    )
    project(
        """
        class Some(SiteSpider):
            name = "some"
            custom_settings = {"USER_AGENT": "Mine", "DEPTH_LIMIT": 2, "JOBDIR": "job"}
            rules = [Rule(LinkExtractor(allow="/a/"))]
        """
    )
    result = product.scrapy("some", "-a", f"url={site.url()}", "-O", "-:jsonl")
    assert list(result.by_path()) == site.paths() == ["/", "/a/1", "/a/2"]
    assert {request.headers["User-Agent"] for request in site.requests} == {"Mine"}
    assert "JOBDIR has no effect on this spider: the store keeps" in result.stderr


_PARTS = [
    "/",
    "//",
    "..",
    ".",
    "a",
    "b.pdf",
    "?",
    "#",
    ";",
    " ",
    "\t",
    "é",
    "%2",
    "&",
    ":",
    "\\",
    "[",
]
_HREF = st.lists(st.sampled_from([*_PARTS, "http://x.test", "https:", "mailto:"]), max_size=5)
_BASES = ["http://x.test/", "http://x.test/a/b?c=/d", "http://x.test/a/c;p", "https://y.test:81/a/"]
_EXTRACTORS = [
    {},
    {"allow": "/a", "deny": "b", "allow_domains": "x.test", "unique": False},
    {"canonicalize": True, "restrict_css": ["p", "div"], "strip": False},
    {"tags": ["a", "img"], "attrs": ["href", "src"], "deny_extensions": []},
]
_PAIRS = [(each := LinkExtractor(**how), CachingLinkExtractor.around(each)) for how in _EXTRACTORS]


@given(
    st.lists(_HREF.map("".join), max_size=12), st.sampled_from(["utf-8", "cp1252"]), st.booleans()
)
def test_the_caching_extractor_gives_scrapys_links(hrefs, encoding, has_base):
    links = [
        f'<p><a href="{href}">x</a><img src="{href}a"></p>'
        f'<div><a rel="nofollow" href="{href}"><b>é</b>y<!-- z --></a></div>'
        for href in hrefs
    ]
    body = "".join(['<base href="/base/x">' * has_base, *links]).encode(encoding)
    for url in _BASES:
        response = HtmlResponse(url, body=body, encoding=encoding)
        for stock, caching in _PAIRS:
            assert caching is not stock
            assert caching.extract_links(response) == stock.extract_links(response)
