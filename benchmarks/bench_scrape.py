"""`scrape --details` against a hand-written spider, and how inference grows with a page."""

import json
import time
from statistics import median

from benchmarks.support import board
from benchmarks.support.crawling import CONNECTIONS, baseline_crawl
from benchmarks.support.nginx import nginx
from benchmarks.support.report import at_least, at_most, print_table
from benchmarks.support.timing import MARSHAL_CRAWL, measure, scratch
from marshal_crawl.themes.infer.list_theme import list_extraction, lists_of
from marshal_crawl.themes.infer.page import Page
from marshal_crawl.themes.infer.pagination import find_next_page

RUNS = 3
CARD = """<div class="col"><article class="card"><a href="/item/{n}"><img src="/{n}.jpg"></a>
<div class="card-body"><h3><a href="/item/{n}">Work number {n}</a></h3><p>All about work {n}.</p>
<span class="price">${n}.50</span> <time datetime="2030-01-{day:02}">{day} January</time>
<ul><li class="tag">t{day}</li><li class="tag">u{n}</li></ul><button>Save</button></div>
</article></div>"""


def main(items: int = 10_000) -> None:
    with scratch() as site:
        site.chmod(0o755)
        board.write_board(site, items)
        with nginx(site) as server:
            race(server.url + board.FIRST_PAGE, items)
    time_inference()


def race(url: str, items: int) -> None:
    stock_runs, own_runs = [], []
    for _ in range(RUNS):
        stock_runs.append(stock := baseline_crawl(url, "board_spider"))
        with scratch() as folder:
            connection = f"{url};max_connections_per_host={CONNECTIONS}"
            output = folder / "rows.jsonl"
            own_runs.append(
                measure([*MARSHAL_CRAWL, "scrape", connection, "--details", "-o", output])
            )
            rows = {row["link"]: row for row in map(json.loads, output.read_text().splitlines())}
        if len(stock.rows) != items or len(rows) != items:
            raise SystemExit("scrape and the stock spider differ in their records.")
        # The columns have other names, and scrape takes more of them.
        for row in stock.rows:
            given = rows[row.pop("Url")].values()
            if lacking := [name for name, value in row.items() if value not in given]:
                raise SystemExit(f"scrape lacks the stock spider's {', '.join(lacking)}.")
    theirs, ours = (median(run.seconds for run in runs) for runs in (stock_runs, own_runs))
    ratio = at_least("scrape --details, times as fast as a stock spider", theirs / ours, 2.5)
    print(f"{items:,} items, whole processes, {CONNECTIONS} connections, median of {RUNS}.\n")
    results = [["Stock spider", theirs, ""], ["scrape --details", ours, ratio]]
    print_table(["Crawler", "Seconds", "Times as fast"], results)


def time_inference() -> None:
    inference_seconds(10)  # Loads what is imported late.
    small, large = (median(inference_seconds(n) for _ in range(RUNS)) for n in (300, 3000))
    growth = at_most("Inference on a page ten times as large, times as long", large / small, 12)
    print_table(
        ["Records", "Inference, CPU seconds", "Growth"], [[300, small, ""], [3000, large, growth]]
    )


def inference_seconds(records: int) -> float:
    cards = "".join(CARD.format(n=n, day=n % 28 + 1) for n in range(records))
    html = f'<main><div class="row">{cards}</div><a rel="next" href="?page=2">Next</a></main>'
    started = time.process_time()
    page = Page(html.encode(), "http://127.0.0.1/")
    found = lists_of(page)[0]
    list_extraction(found)
    find_next_page(page, found.listing.records if found.listing else ())
    return time.process_time() - started
