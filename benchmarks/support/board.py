"""A board of items as files, with its themes. The pages are those of the generated site."""

from pathlib import Path

from benchmarks.support.crawling import CONNECTIONS
from benchmarks.support.generated import GeneratedSite

PER_PAGE = 50
FIRST_PAGE = "list-0.html"
OPTIONS = f'options = "max_connections_per_host={CONNECTIONS}"\n'
LIST = """start = ["{url}"]
next_page = "a.next::attr(href)"
[[clues]]
theme = "item"
css = "li.item a::attr(href)"
"""
ITEM_BY_CSS = """[fields]
title = { css = "h1", required = true }
summary = "p.summary"
budget = { css = ".budget", type = "number", decimal = "." }
closes = { css = "time", type = "date", format = "%d.%m.%Y" }
tags = { css = ".tag", many = true }
"""
ITEM_BY_XPATH = """[fields]
title = { xpath = "//h1", required = true }
summary = "//p[@class='summary']"
budget = { xpath = "//b[@class='budget']", type = "number", decimal = "." }
closes = { xpath = "//time", type = "date", format = "%d.%m.%Y" }
tags = { xpath = "//span[@class='tag']", many = true }
"""


def write_board(folder: Path, items: int) -> None:
    frames = GeneratedSite(max(items, 100))
    folder.mkdir(parents=True, exist_ok=True)

    def write(name: str, number: int, content: str) -> None:
        page = frames.html(number).replace(b"</ul>", b"</ul>" + content.encode())
        (folder / name).write_bytes(page)

    for n in range(items):
        write(
            f"item-{n}.html",
            n,
            f'<p class="summary">Work number {n}</p><b class="budget">EUR {n * 125:,}.50</b>'
            f"<time>{n % 28 + 1:02}.{n % 12 + 1:02}.2030</time>"
            f'<span class="tag">t{n % 7}</span> <span class="tag">u{n % 11}</span>',
        )
    for page, first in enumerate(range(0, items, PER_PAGE)):
        numbers = range(first, min(first + PER_PAGE, items))
        links = "".join(f'<li class="item"><a href="item-{n}.html">{n}</a></li>' for n in numbers)
        more = f'<a class="next" href="list-{page + 1}.html">Older</a>'
        write(f"list-{page}.html", page, f"<ol>{links}</ol>{more if numbers.stop < items else ''}")


def write_themes(folder: Path, site_url: str, item: str = ITEM_BY_CSS) -> None:
    (folder / "themes").mkdir(exist_ok=True)
    (folder / "themes/list.toml").write_text(OPTIONS + LIST.format(url=site_url + FIRST_PAGE))
    (folder / "themes/item.toml").write_text(OPTIONS + item)
