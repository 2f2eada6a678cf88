"""List-to-detail against a hand-written spider, and what a round costs when little is new."""

import asyncio
import json
import time
from pathlib import Path
from statistics import median

from benchmarks.support import board
from benchmarks.support.crawling import CONNECTIONS, baseline_crawl
from benchmarks.support.nginx import nginx
from benchmarks.support.report import at_least, at_most, print_table
from benchmarks.support.timing import SCRAPY, measure, scratch
from marshal_crawl.download.network import Network
from marshal_crawl.model.themes.clues import ClueResult, ClueState
from marshal_crawl.model.themes.crawl_step import CrawlStep
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.clues import add_typed_clues, due_clues, end_clues, renew_clues
from marshal_crawl.themes.crawl import ThemeCrawl
from marshal_crawl.themes.loader import load_theme

NEW_ITEMS = 50
ROUNDS = 15


def main(items: int = 10_000, finished_clues: int = 1_000_000) -> None:
    with scratch() as site:
        site.chmod(0o755)
        board.write_board(site, items)
        with nginx(site) as server, scratch() as folder:
            race(server.url, items)
            board.write_themes(folder, server.url)
            with open_store(folder / "small.db") as small, open_store(folder / "large.db") as large:
                add_finished_clues(large, server.url, finished_clues)
                for db in (small, large):
                    asyncio.run(one_round(folder, db))
                server.take_traffic()
                asyncio.run(one_round(folder, small))
                requests = server.take_traffic().requests
                print(f"A round with nothing new, in a new process: {requests} requests,")
                print("of which one is for robots.txt.\n")
                asyncio.run(compare_rounds(folder, server.url, small, large, finished_clues))


def race(url: str, items: int) -> None:
    stock = baseline_crawl(url + board.FIRST_PAGE, "board_spider")
    expected = sorted(stock.rows, key=lambda row: row["Url"])
    results: list[list[object]] = [["Stock spider", stock.seconds, round(stock.peak_mb), ""]]
    for name, theme in (("CSS", board.ITEM_BY_CSS), ("XPath", board.ITEM_BY_XPATH)):
        with scratch() as folder:
            board.write_themes(folder, url, theme)
            command = [*SCRAPY, "crawl", "theme", "-a", f"themes={folder / 'themes'}", "-a"]
            runs = [
                measure([*command, "theme=list"]),
                measure([*command, "theme=item", "-O", folder / "rows.jsonl"]),
            ]
            rows = map(json.loads, (folder / "rows.jsonl").read_text().splitlines())
        if len(expected) != items or sorted(rows, key=lambda row: row["Url"]) != expected:
            raise SystemExit(f"The themes with {name} and the stock spider differ.")
        seconds, peak = sum(run.seconds for run in runs), max(run.peak_mb for run in runs)
        work = f"List to detail, {name}, times as fast as a stock spider"
        ratio = at_least(work, stock.seconds / seconds, 1.5)
        results.append([f"Themes, {name}", seconds, round(peak), ratio])
    print(f"{items:,} items, whole processes, {CONNECTIONS} connections, one run each.\n")
    print_table(["Crawler", "Seconds", "Peak MB", "Times as fast"], results)


def add_finished_clues(db: Database, url: str, count: int) -> None:
    with db.transaction():
        add_typed_clues(db, "item", (f"{url}old-{n}.html" for n in range(count)))
        while clues := due_clues(db, "item", 1, None, 50_000):
            end_clues(db, 0, [(clue, ClueResult(ClueState.EXTRACTED)) for clue in clues])


async def one_round(folder: Path, db: Database, network: Network | None = None) -> int:
    """Renews the list, then crawls it and the items. Returns how many pages were read."""
    own = network or Network()
    renew_clues(db, "list")
    pages = 0
    for name in ("list", "item"):
        theme, step = load_theme(folder / "themes", name), CrawlStep(name, dup_ratio=80)
        pages += (await ThemeCrawl(theme, step, db, own).run()).pages
    if network is None:
        await own.close()
    return pages


async def compare_rounds(
    folder: Path, url: str, small: Database, large: Database, finished: int
) -> None:
    network = Network()
    results = []
    for new in (0, NEW_ITEMS):
        times: dict[Database, list[float]] = {small: [], large: []}
        for number in range(ROUNDS):
            for db, taken in times.items():
                started = time.perf_counter()
                add_typed_clues(db, "item", (f"{url}item-{n}.html?{number}" for n in range(new)))
                if await one_round(folder, db, network) != 1 + new:
                    raise SystemExit("A round read other pages than the new ones.")
                taken.append(1000 * (time.perf_counter() - started))
        without, with_them = median(times[small]), median(times[large])
        work = f"A round of {new:,} new items with a million finished clues against none"
        results.append([new, without, with_them, at_most(work, with_them / without, 1.2)])
    await network.close()
    print(f"The median of {ROUNDS} rounds in a running process, in milliseconds.\n")
    print_table(["New items", "Round", f"With {finished:,} more finished clues", "Ratio"], results)
