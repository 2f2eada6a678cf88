"""A board of items, themes for it, and crawling them inside the test's process."""

import asyncio

from marshal_crawl.download.network import Network
from marshal_crawl.model.themes.crawl_step import CrawlStep
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.themes.clues import add_typed_clues, clue_counts, renew_clues
from marshal_crawl.store.themes.records import read_records
from marshal_crawl.themes.crawl import ThemeCrawl
from marshal_crawl.themes.loader import load_theme

LIST = """
start = ["{url}"]
each = "li"
empty = "p.none"
key = ["link"]
next_page = "a.next::attr(href)"
[fields]
link = {{ css = "a::attr(href)", type = "url" }}
[[clues]]
theme = "item"
css = "li a::attr(href)"
"""
ITEM = '[fields]\ntitle = { css = "h1", required = true }\n'


class Board:
    """Items 1 to `count`, the newest first, five to a page. Give `answer` to a Site as "*"."""

    def __init__(self, count):
        self.count = count

    def answer(self, request):
        if request.path.startswith("/item/"):
            return f"<h1>Item {request.path.removeprefix('/item/')}</h1>"
        page = int(request.path.partition("=")[2] or 1)
        numbers = range(self.count, 0, -1)[(page - 1) * 5 : page * 5]
        items = "".join(f'<li><a href="/item/{n}">{n}</a>' for n in numbers)
        more = f'<a class="next" href="/list?page={page + 1}">' if page * 5 < self.count else ""
        return f"<ul>{items}</ul>{more}" if items else '<p class="none">'


async def _no_addresses(host):
    return []


class Themes:
    """The theme files and the store of a folder."""

    def __init__(self, folder, store=None):
        self.folder = folder / "themes"
        self.folder.mkdir()
        self.db = open_store(store or folder / "marshal.db")
        self.resolver = _no_addresses

    def write(self, name, text):
        (self.folder / f"{name}.toml").write_text(text, encoding="utf-8")

    def write_board(self, site):
        self.write("list", LIST.format(url=site.url("/list")))
        self.write("item", ITEM)

    def add(self, name, *urls):
        add_typed_clues(self.db, name, urls)

    def prepare(self, name, network, **parameters):
        step = CrawlStep(name, **parameters)
        return ThemeCrawl(load_theme(self.folder, name), step, self.db, network)

    def run(self, main):
        """`main` takes a Network."""

        async def whole():
            network = Network(self.resolver)
            try:
                return await main(network)
            finally:
                await network.close()

        return asyncio.run(whole())

    def crawl(self, name, **parameters):
        return self.run(lambda network: self.prepare(name, network, **parameters).run())

    def again(self, name, **parameters):
        renew_clues(self.db, name)
        return self.crawl(name, **parameters)

    def records(self, name):
        return [row for _, row in read_records(self.db, name)]

    def values(self, name, field):
        return [row[field] for row in self.records(name)]

    def states(self, name):
        return dict(clue_counts(self.db).get(name, {}))
