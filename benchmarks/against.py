"""Time a plain harvest and a theme in this checkout and in another, such as the last release's.

Usage: python -m benchmarks.against CHECKOUT [PAGES [RUNS]]
"""

import sys
from functools import partial
from pathlib import Path

from benchmarks.support import board
from benchmarks.support.crawling import COLUMNS, CONNECTIONS
from benchmarks.support.generated import GeneratedSite
from benchmarks.support.nginx import nginx
from benchmarks.support.race import Run, race
from benchmarks.support.timing import ROOT, SCRAPY, measure, scratch

ROWS = "rows.jsonl"


def main(other: Path, pages: int = 10_000, runs: int = 3) -> None:
    if not (other / "marshal_crawl").is_dir():
        raise SystemExit(f"{other} is not a checkout of marshal_crawl.")
    checkouts = {"This checkout": ROOT, str(other): other.resolve()}
    for code in checkouts.values():
        measure([sys.executable, "-m", "compileall", "-q", code / "marshal_crawl"])
    with scratch() as items:
        board.write_board(items, pages)
        for work, site in ((harvest, GeneratedSite(pages).folder()), (theme, items)):
            print(f"A {work.__name__} of {pages:,} pages, whole processes, median of {runs}.\n")
            with nginx(site) as server:
                each = {name: partial(work, code, server.url) for name, code in checkouts.items()}
                ours, theirs = race(runs, each)
            print(f"This checkout takes {ours / theirs:.2f} of the other's time.\n")


def harvest(code: Path, url: str) -> Run:
    connection = f"connection={url};max_connections_per_host={CONNECTIONS};columns={COLUMNS}"
    with scratch() as folder:
        return crawl(code, folder, "page", "-a", connection, "-O", ROWS), rows_in(folder)


def theme(code: Path, url: str) -> Run:
    with scratch() as folder:
        board.write_themes(folder, url)
        seconds = crawl(code, folder, "theme", "-a", "theme=list")
        seconds += crawl(code, folder, "theme", "-a", "theme=item", "-O", ROWS)
        return seconds, rows_in(folder)


def crawl(code: Path, folder: Path, *arguments: str) -> float:
    env = {"PYTHONPATH": str(code), "SCRAPY_SETTINGS_MODULE": "marshal_crawl.settings"}
    return measure([*SCRAPY, "crawl", *arguments], folder, env).seconds


def rows_in(folder: Path) -> tuple[bytes, ...]:
    return tuple(sorted((folder / ROWS).read_bytes().splitlines()))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
