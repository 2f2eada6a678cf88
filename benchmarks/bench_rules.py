"""A SiteSpider with rules, against the same class on a stock CrawlSpider."""

import os
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks.support.crawling import CONNECTIONS, baseline_crawl
from benchmarks.support.debian import debian_site
from benchmarks.support.generated import GeneratedSite
from benchmarks.support.nginx import nginx
from benchmarks.support.report import at_least, print_table

TARGET = 3
BASES = ("SiteSpider", "CrawlSpider")


def main(generated_pages: int = 5000) -> None:
    rows = [
        race("python3.11-doc", debian_site("python3.11-doc"), "/library/"),
        race("postgresql-doc-15", debian_site("postgresql-doc-15"), "/sql-"),
        race("generated", GeneratedSite(generated_pages).folder(), r"\.html$"),
    ]
    print(f"Whole processes, {CONNECTIONS} connections each, one run each.\n")
    costs = [f"{base}, {kind}" for base in BASES for kind in ("s", "CPU s")]
    print_table(["Site", "Items", *costs, "Times as fast"], rows)
    work = "A SiteSpider with rules, times as fast as CrawlSpider"
    print(f"\nGeometric mean: {at_least(work, geometric_mean(row[-1] for row in rows), TARGET)}")


def race(site: str, folder: Path, pattern: str) -> list[Any]:
    items, costs = [], []
    with nginx(folder) as server:
        for base in BASES:
            before = sum(os.times()[2:4])
            crawl = baseline_crawl(server.url, "rules_spider", base, pattern)
            costs += [crawl.seconds, sum(os.times()[2:4]) - before]
            items.append(sorted((row["url"], row["heading"]) for row in crawl.rows))
    if not items[0] or items[0] != items[1]:
        differing = sorted(set(items[0]) ^ set(items[1]))
        raise SystemExit(f"The spiders' items differ on {site}, such as in {differing[:6]}")
    return [site, len(items[0]), *costs, costs[2] / costs[0]]
