"""Write a sample store, and what reading it gives. Do it once for each released format.

    python -m tests.store.released.make NAME [CHECKOUT]

CHECKOUT is the release that writes it, by default this one. The site is behind a proxy, so that
its address is the same when a test carries on with the sample's unfinished work.
"""

import gzip
import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.commands import Product, wait_until
from tests.support.postgres import PostgresServer, program
from tests.support.site import Reply, Site, html

SAMPLES = Path(__file__).parent
HOME = "http://shop.test/"
SLOW = "http://slow.test/"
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
ITEM = """[fields]
title = { css = "title", required = true }
paper = { css = "a::attr(href)", type = "file" }
"""
CRONTAB = f"""<crontab><thread name="all">
<parameter><period>60</period><notify>json://127.0.0.1:{{port}}/hook</notify></parameter>
<step name="renewClue"><theme>list</theme></step>
<step name="crawl"><theme>list</theme></step><step name="crawl"><theme>item</theme></step>
<step name="indexHarvest"><theme>item</theme></step>
<step name="harvest"><connection>{HOME};tables=all;siteWidth=200</connection></step>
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


PRICES = {n: 10 * n for n in range(1, 9)}
LATER_PRICES = {n: price + (n == 1) for n, price in PRICES.items() if n != 2} | {9: 90}


def shop(prices):
    head = "<meta name=a content=b><link rel=stylesheet href=/s.css><script src=/s.js></script>"
    items = "".join(f'<li><a href="/item/{n}">Item</a><b>{p}</b>' for n, p in prices.items())
    links = ("/list", "/latin", "/missing", "/moved", "http://elsewhere.test/", "/" + "x" * 3000)
    pages = {
        "": html("Home", *links, body=head + "<img src=/i.gif>"),
        "list": html("List", body=f"<ul>{items}</ul>" + "The same words again. " * 50),
        "latin": Reply(html("Café").encode("latin-1"), type="text/html; charset=iso-8859-1"),
        "moved": Reply(status=301, headers={"Location": "/latin"}),
        "paper.bin": Reply(b"\x00\xff", type="application/octet-stream"),
        "i.gif": Reply(b"GIF89a", type="image/gif"),
        "s.css": Reply("a{}", type="text/css"),
        "s.js": Reply("0", type="text/javascript"),
        **{f"item/{n}": _tagged(html(f"Lantern {n}", "/paper.bin")) for n in prices},
    }
    return {HOME + path: page for path, page in pages.items()}


def _tagged(page):
    fresh = Reply(page, headers={"ETag": '"1"'})
    return lambda request: Reply(status=304) if request.headers["If-None-Match"] else fresh


def slow_site():
    return {SLOW + str(n or ""): html(f"Slow {n}", f"/{min(n + 1, 4)}") for n in range(5)}


def set_up(product, site):
    product.environment |= {"http_proxy": site.origin, "no_proxy": "127.0.0.1", "TZ": "UTC"}
    (product.folder / "themes").mkdir()
    (product.folder / "themes/list.toml").write_text(LIST.format(HOME + "list"))
    (product.folder / "themes/item.toml").write_text(ITEM)
    (product.folder / "crontab.xml").write_text(CRONTAB.format(port=site.port))


def fill(product, site):
    """Leave history, captures, documents, unsent messages, a held round and a killed run."""
    for prices in (PRICES, LATER_PRICES):
        site.routes = shop(prices) | {"/hook": Reply(status=503)}
        product.run("schedule", "--once", status=None)
    product.run("documents", HOME + ";store_with_matching_url=item")
    product.run("harvest", HOME + "latin;maxDepth=1;siteWidth=200", "--columns", "all")
    site.routes = shop(dict.fromkeys(LATER_PRICES, ""))
    held = product.scrapy("theme", "-a", "theme=list", "-a", "renew=true", status=1)
    assert "held" in held.stderr
    site.routes = slow_site() | {SLOW + "3": Reply(delay=600)}
    process = product.start("harvest", SLOW)
    wait_until(lambda: site.count(SLOW + "3"))
    process.kill()
    process.communicate()


def readings():
    everything = ("--columns", "all", "-o", "-")
    return [
        *(("export", table, *everything) for table in (*TABLES, "documents")),
        *(("export", table, "--run", "1", *everything) for table in (*TABLES, "skipped")),
        *(("export", "--theme", theme, "-o", "-") for theme in ("list", "item")),
        ("changes", "--site", HOME, "--since", "2000-01-01"),
        ("changes", "--theme", "list", "--since", "2000-01-01"),
        ("search", '"lantern 4"', "--theme", "item", "--json"),
    ]


def dump_as_postgres(product):
    with closing(PostgresServer()) as server:
        url = server.new_database()
        product.run("copy", product.store, url)
        return subprocess.check_output([program("pg_dump"), "--no-owner", url])


def main(name, checkout=None):
    site = Site()
    with tempfile.TemporaryDirectory() as folder:
        product = Product(Path(folder))
        if checkout:
            product.environment["PYTHONPATH"] = checkout
        set_up(product, site)
        fill(product, site)
        with closing(sqlite3.connect(product.store)) as db:
            db.execute("VACUUM")
        store = product.store.read_bytes()
        dump = dump_as_postgres(product)
        expected = [(command, product.run(*command).rows) for command in readings()]
    for command, rows in expected:
        assert rows, command
    for suffix, data in (("db", store), ("sql", dump), ("json", json.dumps(expected).encode())):
        (SAMPLES / f"{name}.{suffix}.gz").write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
