"""Slow answers, ten times the pages, and start-up. BENCH_HUGE=1 adds 500,000 pages (2 GB)."""

import os
from dataclasses import replace
from statistics import median

from benchmarks.support.crawling import CONNECTIONS, Crawl, scrapy_crawl
from benchmarks.support.generated import GeneratedSite
from benchmarks.support.nginx import nginx
from benchmarks.support.report import at_most, print_table
from benchmarks.support.slow import Delays, slow_server
from benchmarks.support.timing import MARSHAL_CRAWL, SCRAPY, measure, scratch

DELAYS = Delays(0.1, slow_seconds=2, slow_every=100)
STARTS = 9

Row = list[object]


def main(pages: int = 5_000) -> None:
    rows = [start_up(), slow_answers(GeneratedSite(pages)), *tenfold(GeneratedSite(pages))]
    if os.environ.get("BENCH_HUGE") == "1":
        rows += tenfold(GeneratedSite(10 * pages, page_bytes=1_000, links=10))
    print_table(["Work", "Measured", "Against", "Ratio"], rows)


def compare(work: str, measured: float, against: float, target: float) -> Row:
    return [work, measured, against, at_most(work, measured / against, target)]


def start_up() -> Row:
    commands = [*MARSHAL_CRAWL, "--help"], [*SCRAPY, "version"]
    # Inside the checkout, Scrapy would load our project as well.
    with scratch() as folder:
        turns = [[measure(each, cwd=folder).seconds for each in commands] for _ in range(STARTS)]
    ours, scrapy = map(median, zip(*turns, strict=True))
    return compare("`marshal-crawl --help` against `scrapy version`, seconds", ours, scrapy, 1)


def slow_answers(site: GeneratedSite) -> Row:
    with slow_server(site, DELAYS) as url:
        seconds = harvest(site, url).seconds
    # Every connection busy from the first instant to the last.
    least = sum(map(DELAYS.of_page, range(site.pages))) / CONNECTIONS
    work = f"{site.pages:,} slow pages against the least possible time, seconds"
    return compare(work, seconds, least, 1.15)


def tenfold(site: GeneratedSite) -> list[Row]:
    # The short run's noise would count tenfold, so it is the median of runs on both sides.
    before, large = harvest_files(site), harvest_files(replace(site, pages=10 * site.pages))
    small = sorted([before, harvest_files(site), harvest_files(site)], key=lambda c: c.seconds)[1]
    work = f"{10 * site.pages:,} pages of {site.page_bytes // 1000} KB against {site.pages:,}"
    return [
        compare(f"{work}, seconds", large.seconds, small.seconds, 12),
        compare(f"{work}, peak MB", large.peak_mb, small.peak_mb, 1.5),
    ]


def harvest_files(site: GeneratedSite) -> Crawl:
    with nginx(site.folder()) as server:
        return harvest(site, server.url)


def harvest(site: GeneratedSite, url: str) -> Crawl:
    crawl = scrapy_crawl(url)
    found = {row["Url"] for row in crawl.rows if row["StatusCode"] == 200}
    if not len(found) == len(crawl.rows) == site.pages:
        raise SystemExit(f"{len(crawl.rows):,} rows with {len(found):,} good pages for {site}.")
    return crawl
