"""Writes this format's sample store: `python -m tests.store.released.make`, once for a release."""

import gzip
import json
import tempfile
from pathlib import Path

from marshal_crawl.store.db.migrations import current_version
from tests.support.commands import Product
from tests.support.site import Reply, Site, html

LIST = """start = ["{}"]
each = "li"
key = ["link"]
[fields]
link = {{ css = "a::attr(href)", type = "url" }}
price = {{ css = "b", type = "number" }}
[[clues]]
theme = "item"
css = "li a::attr(href)"
"""
ITEM = '[fields]\ntitle = "title"\npaper = { css = "a::attr(href)", type = "file" }\n'
CRONTAB = """<crontab><thread name="all"><parameter><period>60</period></parameter>
<step name="renewClue"><theme>list</theme></step>
<step name="crawl"><theme>list</theme></step><step name="crawl"><theme>item</theme></step>
<step name="indexHarvest"><theme>item</theme></step>
<step name="harvest"><connection>{};tables=all;columns=all;siteWidth=200</connection></step>
</thread></crontab>"""
TABLES = (
    "Page",
    "Page-AHref",
    "Page-Header",
    "Page-Image",
    "Page-Link",
    "Page-Meta",
    "Page-Script",
)


def routes(prices):
    head = "<meta name=a content=b><link rel=stylesheet href=/s.css><script src=/s.js></script>"
    items = "".join(f'<li><a href="/item/{n}">Item</a><b>{p}</b>' for n, p in prices.items())
    links = ("/list", "/latin", "/missing", "http://elsewhere.test/")
    return {
        "/": html("Home", *links, body=head + "<img src=/i.gif>"),
        "/list": html("List", body=f"<ul>{items}</ul>" + "The same words again. " * 50),
        "/latin": Reply(html("Café").encode("latin-1"), type="text/html; charset=iso-8859-1"),
        "/paper.bin": Reply(b"\x00\xff", type="application/octet-stream"),
        "/i.gif": Reply(b"GIF89a", type="image/gif"),
        "/s.css": Reply("a{}", type="text/css"),
        "/s.js": Reply("0", type="text/javascript"),
        **{f"/item/{n}": html(f"Lantern {n}", "/paper.bin") for n in prices},
    }


def fill(product, site):
    (product.folder / "themes").mkdir()
    (product.folder / "themes/list.toml").write_text(LIST.format(site.url("/list")))
    (product.folder / "themes/item.toml").write_text(ITEM)
    (product.folder / "crontab.xml").write_text(CRONTAB.format(site.url()))
    for prices in ({1: 10, 2: 20, 3: 30}, {1: 11, 3: 30, 4: 40}):
        site.routes = routes(prices)
        product.run("schedule", "--once", status=None)
    product.run("documents", site.url() + ";store_with_matching_url=item")


def readings(site):
    everything = ("--columns", "all", "-o", "-")
    return [
        *(("export", table, *everything) for table in (*TABLES, "documents", "skipped")),
        *(("export", table, "--run", "1", *everything) for table in TABLES),
        *(("export", "--theme", theme, "-o", "-") for theme in ("list", "item")),
        ("changes", "--site", site.url(), "--since", "2000-01-01"),
        ("changes", "--theme", "list", "--since", "2000-01-01"),
        ("search", '"lantern 4"', "--theme", "item", "--json"),
    ]


def main():
    site = Site()
    with tempfile.TemporaryDirectory() as folder:
        product = Product(Path(folder))
        fill(product, site)
        store = product.store.read_bytes()
        expected = [(c, product.run(*c, env={"TZ": "UTC"}).rows) for c in readings(site)]
    assert all(rows for _, rows in expected)
    for suffix, data in (("db", store), ("json", json.dumps(expected).encode())):
        target = Path(__file__).with_name(f"format-{current_version()}.{suffix}.gz")
        target.write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    main()
