"""A user's Scrapy project: their spiders, middlewares, pipelines, extensions and settings."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from marshal_crawl.browser.chromium import find_chromium
from tests.support.commands import ROOT
from tests.support.router import Router
from tests.support.site import Reply, html, redirect

SHOUT = """
class Shout:
    def process_item(self, item):
        name = "Title" if "Title" in item else "title"
        item[name] = item[name].upper()
        return item

class Drop:
    def process_item(self, item):
        if item["Url"].endswith("/drop"):
            raise DropItem("unwanted")
        return item

class Stamp:
    def process_request(self, request):
        request.headers["Stamp"] = "yes"
"""
PIPELINES = {"mine.Shout": 1, "mine.Drop": 1001}
THEME = 'start = ["{0}/a", "{0}/drop"]\n[fields]\ntitle = "title"\n'


def scrapy(product, *arguments):
    """`parse` draws a deprecation warning of Scrapy's own, which `product.run` would not take."""
    process = product.start(*arguments, module="scrapy")
    output, messages = process.communicate(timeout=100)
    assert process.returncode == 0 and "Traceback" not in messages, messages
    return output


def test_the_examples_of_the_docs(serve, product, project):
    def page(title, *links, price=""):
        return html(f"{title} | Shop", *links, body=f"<b>{price}</b>")

    site = serve(
        {
            "/": page("Welcome", "/list/kitchen"),
            "/list/kitchen": page("Kitchen", "/item/1", "/item/2", "/item/3"),
            "/item/1": page("Kettle", price="24.90"),
            "/item/2": page("Sold out: Mug"),
            "/item/3": page("Teapot", price="18.50"),
        }
    )
    text = (ROOT / "docs/scrapy.md").read_text().replace("https://example.org", site.origin)
    for name, code in re.findall(r'```\w+ title="(.+)"\n((?s:.*?))```', text):
        (product.folder / name).write_text(code)
    examples = re.findall(r"```console\n\$ (.+)\n\$ cat (.+)\n((?s:.*?))```", text)
    assert len(examples) == 2
    for command, file, expected in examples:
        program, *arguments = shlex.split(command)
        product.run(*arguments, module=program.replace("-", "_"))
        assert (product.folder / file).read_text() == expected
    assert {r.headers["Accept-Language"] for r in site.requests if "robots" not in r.path} == {"en"}


def test_a_plain_spider_and_scrapys_commands(serve, product, project):
    site = serve({"/": html("Plain", body="<script>document.title = 'Scripted'</script>")})
    project(
        f"""
        class Own(scrapy.Spider):
            name = "own"
            custom_settings = {{
                "DOWNLOAD_HANDLERS": {{
                    "http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"
                }},
                "PLAYWRIGHT_PROCESS_REQUEST_HEADERS": None,
                "PLAYWRIGHT_LAUNCH_OPTIONS": {{
                    "executable_path": "{find_chromium()}",
                    "args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
                }},
            }}

            async def start(self):
                yield Request("{site.url()}", method="POST")
                yield Request("{site.url()}", meta={{"playwright": True}})

            def parse(self, response):
                yield {{response.request.method: response.css("title::text").get()}}

        class Shop(SiteSpider):
            name = "shop"
            allowed_domains = ["127.0.0.1"]

            def item(self, response):
                yield {{"found": response.css("title::text").get()}}
        """
    )
    rows = product.scrapy("own", "-O", "-:jsonl").rows
    assert sorted(rows, key=str) == [{"GET": "Scripted"}, {"POST": "Plain"}]
    assert "<title>Plain" in scrapy(product, "fetch", "--spider=shop", site.url())
    title = "spider.name, response.css('title::text').get()"
    assert "('shop', 'Plain')" in scrapy(product, "shell", "--spider=shop", site.url(), "-c", title)
    parse = ("parse", "--spider=shop", "--nocolour", "-c", "item", site.url())
    assert "{'found': 'Plain'}" in scrapy(product, *parse)
    scrapy(product, "genspider", "made", "example.org")
    assert "class MadeSpider" in (product.folder / "made.py").read_text()
    assert not list(product.folder.glob("*.db"))


@pytest.mark.both_stores
def test_a_pipeline_sees_the_row_and_decides_what_is_stored(serve, product, project):
    headers = {"ETag": '"1"', "Server": "S", "Last-Modified": "Mon, 03 Feb 2020 10:00:00 GMT"}

    def home(request):
        body = html("Home", "/drop", "/old", "/file")
        return Reply(status=304) if request.headers["If-None-Match"] else Reply(body, 200, headers)

    file = Reply(b"\0\1", type="image/png")
    site = serve({"/": home, "/drop": html("", "/a"), "/old": redirect("/a"), "/file": file})
    site.routes["/a"] = html("A", body="secret")
    code = """
class Edit:
    def process_item(self, item):
        seen = {name: value for name, value in item.items() if name not in ("Image", "Pdfa")}
        item.update(Title=f"{item['Title']}!", Server="hidden", Seen=seen)
        item["Content"] = item["Content"].replace("secret", "***")
        return item
"""
    project(SHOUT + code, ITEM_PIPELINES={"mine.Edit": 0, "mine.Drop": 1001})
    for _ in range(2):  # The second time, the start page is revalidated.
        result = product.harvest(site.url())
        assert list(result.by_path()) == ["/", "/old", "/file", "/a"]
        assert [row["Title"] for row in result.rows] == ["Home!", "A!", "None!", "A!"]
    assert "dropped 1" in result.stderr
    for row in result.rows:
        changed = {name for name, value in row.items() if row["Seen"].get(name, 0) != value}
        assert changed - {"Content", "TitlePath", "SuggestedName"} == {"Title", "Server", "Seen"}
    stored = product.export("page")
    assert {row["Server"] for row in stored} == {"hidden"}
    assert ["***" in row["Content"] for row in stored] == [False, True, False, True]
    assert {row["Title"][-1] for row in product.sql('SELECT "Title" FROM page')} == {"!"}


def test_every_interface_uses_the_settings_module(serve, product, project):
    site = serve({"*": html("low", "/drop")})
    folder = product.folder / "project"
    (folder / "themes").mkdir(parents=True)
    (folder / "themes/t.toml").write_text(THEME.format(site.origin))
    (folder / "crontab.xml").write_text(
        f"""<crontab><thread name="all"><parameter><auto>true</auto><period>60</period></parameter>
        <step name="crawl"><theme>t</theme></step>
        <step name="export"><theme>t</theme><to>records.jsonl</to></step>
        <step name="harvest"><connection>{site.url()};workers=2</connection><to>pages.jsonl</to>
        </step></thread></crontab>"""
    )
    settings = {"DOWNLOADER_MIDDLEWARES": {"mine.Stamp": 1}, "AUTOTHROTTLE_ENABLED": True}
    project(SHOUT, folder, ITEM_PIPELINES=PIPELINES, USER_AGENT="Mine", **settings)

    messages = product.run("schedule", "project/crontab.xml", "--once").stderr
    assert "AUTOTHROTTLE_ENABLED has no effect" in messages
    assert json.loads((folder / "records.jsonl").read_text())["title"] == "LOW"
    assert json.loads((folder / "pages.jsonl").read_text())["Title"] == "LOW"

    product.folder = folder / "themes"
    program = (
        "import marshal_crawl, sys; print(*marshal_crawl.rows('documents', sys.argv[1], 'Title'))"
    )
    command = [sys.executable, "-c", program, site.url()]
    output = subprocess.check_output(command, cwd=product.folder, env=product.environment)
    assert output.strip() == b"{'Title': 'LOW'}"

    router = Router(product)
    assert router.ask(table="Page", connection=site.url()).column("Title") == ["LOW"]
    one = router.ask(table="Page", connection=site.url(), where={"Url": site.url("/one")})
    assert one.column("Title") == ["LOW"]
    router.close()
    asked = [request.headers for request in site.requests if request.path != "/robots.txt"]
    assert {(each["Stamp"], *each.get_all("User-Agent")) for each in asked} == {("yes", "Mine")}


def test_middlewares_an_extension_and_the_guards_below_them(serve, product, project):
    inner = serve({"*": html("Inner")})
    paths = ["/made", "/ignored", "/to-closed", "/to-inner", "/again", "/filtered", "/unlinked"]
    proxy = serve(
        {
            "http://shop.test/robots.txt": Reply("User-agent: *\nDisallow: /closed", type=None),
            "http://shop.test/": html("Home", *paths),
            "*": html("Page"),
        }
    )
    project(
        f"""
        class Down:
            def process_request(self, request):
                request.meta["proxy"] = "{proxy.origin}"
                request.headers["User-Agent"] = "Other"
                name = request.url.rpartition("/")[2]
                if name == "made":
                    return scrapy.http.HtmlResponse(request.url, body=b"<title>Made</title>")
                if name == "ignored":
                    raise IgnoreRequest
                targets = {{"to-closed": "http://shop.test/closed", "to-inner": "{inner.url()}"}}
                return request.replace(url=targets[name]) if name in targets else None

            def process_response(self, request, response):
                if request.url.endswith("/again") and not request.meta.get("twice"):
                    return request.replace(meta={{"twice": True}})
                return response.replace(body=response.body.replace(b"Page", b"Edited"))

        class Up:
            async def process_spider_output(self, response, result):
                async for each in result:
                    if isinstance(each, Request):
                        if "unlinked" not in each.url:
                            yield each
                    elif "filtered" not in response.url:
                        yield each

        class Count:
            @classmethod
            def from_crawler(cls, crawler):
                self = cls()
                crawler.signals.connect(self.scraped, signals.item_scraped)
                return self

            def scraped(self, item, response, spider):
                spider.logger.info("Scraped %s as %s", item["Url"], type(response).__name__)
        """,
        DOWNLOADER_MIDDLEWARES={"mine.Down": 1},
        SPIDER_MIDDLEWARES={"mine.Up": 1},
        EXTENSIONS={"mine.Count": 1},
    )
    # No name resolves, so the site counts as public and only the proxy can be reached.
    result = product.scrapy("page", "-a", "url=http://shop.test/", "-O", "-:jsonl", status=3)
    rows = result.by_path()
    assert {path: row["Title"] for path, row in rows.items()} == {
        "/": "Home",
        "/made": "Made",
        "/to-inner": None,
        "/again": "Edited",
    }
    assert "private address" in rows["/to-inner"]["Error"]
    assert "robots 1" in result.stderr
    assert "Scraped http://shop.test/ as HtmlResponse" in result.stderr
    asked = [path.removeprefix("http://shop.test") for path in proxy.paths()]
    assert sorted(asked) == ["/", "/again", "/again", "/filtered", "/robots.txt"]
    assert proxy.requests[-1].headers.get_all("User-Agent") == ["Other"]
    assert inner.requests == []


def test_the_http_cache_and_closespider(serve, product):
    site = serve({"/": html("Home", "/a"), "/a": html("A", "/b"), "/b": html("B", "/c"), "*": "C"})
    command = ("page", "-a", f"url={site.url()}", "-O", "-:jsonl", "-s", "HTTPCACHE_ENABLED=1")
    stopped = product.scrapy(*command, "-s", "CLOSESPIDER_ITEMCOUNT=2", status=3)
    assert list(stopped.by_path())[:2] == ["/", "/a"]
    assert "/c" not in site.paths()
    first = product.scrapy(*command).rows
    site.requests.clear()
    again = product.scrapy(*command).rows
    assert [row["Content"] for row in again] == [row["Content"] for row in first]
    assert (len(again), site.requests) == (4, [])


def test_a_published_middleware_works_unchanged(serve, product, project):
    proxy = serve({"http://shop.test/": html("Home", "/a"), "http://shop.test/a": html("A")})
    project(
        DOWNLOADER_MIDDLEWARES={"scrapy_zyte_smartproxy.ZyteSmartProxyMiddleware": 610},
        ZYTE_SMARTPROXY_ENABLED=True,
        ZYTE_SMARTPROXY_APIKEY="key",
        ZYTE_SMARTPROXY_URL=proxy.origin,
    )
    # Scrapy warns that it still takes a `spider` argument.
    process = product.start("harvest", "http://shop.test/", "-o", "-")
    output, messages = process.communicate(timeout=100)
    assert [json.loads(line)["Title"] for line in output.splitlines()] == ["Home", "A"], messages
    assert {each.headers["Proxy-Authorization"] for each in proxy.requests} == {"Basic a2V5Og=="}
