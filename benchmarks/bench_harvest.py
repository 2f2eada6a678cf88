"""The Page table, with the store on, against a stock CrawlSpider and Crawlee."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from benchmarks.support.crawling import CONNECTIONS, Crawl, baseline_crawl, scrapy_crawl
from benchmarks.support.debian import SITES, debian_site
from benchmarks.support.generated import GeneratedSite
from benchmarks.support.nginx import nginx
from benchmarks.support.report import at_least, print_table

OURS = "marshal_crawl"
CONTENDERS: dict[str, Callable[[str], Crawl]] = {
    OURS: scrapy_crawl,
    "tables=all": partial(scrapy_crawl, tables="all"),
    "CrawlSpider": partial(baseline_crawl, module="crawl_spider"),
    "Crawlee": partial(baseline_crawl, module="parsel_crawler"),
}
TARGETS = {"CrawlSpider": 12, "Crawlee": 8}

Race = dict[str, Crawl]


def main(generated_pages: int = 10_000) -> None:
    sites = {package: debian_site(package) for package in SITES}
    sites["generated"] = GeneratedSite(generated_pages).folder()
    race(GeneratedSite(10).folder())  # Nobody's time includes compiling byte code.
    races = {site: race(folder) for site, folder in sites.items()}
    print(f"Whole processes, {CONNECTIONS} connections each, one run each.\n")
    print_costs(races)
    print_ratios(races)


def race(folder: Path) -> Race:
    for file in folder.rglob("*.html"):
        file.read_bytes()  # The first contender does not wait for the disk.
    with nginx(folder) as server:
        crawls = {name: crawl(server.url) for name, crawl in CONTENDERS.items()}
    ours = pages_of(crawls[OURS])
    for name, crawl in crawls.items():
        if differing := sorted(pages_of(crawl) ^ ours, key=str):
            raise SystemExit(f"{name} and {OURS} differ on {folder}, such as in {differing[:6]}")
    return crawls


def pages_of(crawl: Crawl) -> set[tuple[object, ...]]:
    return {
        (row["Url"], (*(row["Title"] or "").split(),), row["StatusCode"], row["MD5"])
        for row in crawl.rows
    }


def print_costs(races: dict[str, Race]) -> None:
    print_table(
        ["Site", "Crawler", "Pages", "Seconds", "Pages a second", "Peak MB"],
        (
            [site, name, len(c.rows), c.seconds, round(len(c.rows) / c.seconds), round(c.peak_mb)]
            for site, crawls in races.items()
            for name, c in crawls.items()
        ),
    )


def print_ratios(races: dict[str, Race]) -> None:
    ratios = {
        name: [crawls[name].seconds / crawls[OURS].seconds for crawls in races.values()]
        for name in TARGETS
    }
    rows = []
    for name, each in ratios.items():
        work = f"The Page table, times as fast as {name}"
        rows.append([name, *each, at_least(work, geometric_mean(each), TARGETS[name])])
    print_table(["Times as fast as", *races, "Geometric mean"], rows)
