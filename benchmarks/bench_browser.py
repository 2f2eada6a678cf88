"""Captures of real pages against stock scrapy-playwright, and memory over a long run.

Some parts only: python -m benchmarks.bench_browser [images] [full] [pdfs] [memory]
"""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from PIL import Image

from benchmarks.support.debian import debian_site
from benchmarks.support.nginx import nginx
from benchmarks.support.report import at_least, at_most, print_table
from benchmarks.support.timing import (
    MARSHAL_CRAWL,
    ROOT,
    SCRAPY,
    environment,
    measure,
    scratch,
    tree_memory_mb,
)
from marshal_crawl.browser.chromium import find_chromium

SITES = (("postgresql-doc-15", 80), ("python3.11-doc", 30))
LONG_PAGES = (("python3.11-doc", 60),)
# The Python manual's table of contents and its index are past the limit of 200 megapixels.
TOO_TALL = "/(contents|genindex-all)[.]html"
ROUNDS = 3
LONG_RUN_PAGES = 2000
IMAGES_PER_PAGE = 4
MOST_GROWTH = 1.15
STOCK = ROOT / "benchmarks/baselines/stock_playwright.py"


def main(*parts: str) -> None:
    known = {"images": images, "full": full_chromium, "pdfs": pdfs, "memory": memory}
    if unknown := set(parts) - set(known):
        raise SystemExit(f"No part {', '.join(unknown)}. There are: {', '.join(known)}.")
    for part in parts or known:
        known[part]()


def images() -> None:
    _compare("Image", SITES, 2.5, find_chromium())


def full_chromium() -> None:
    """Capture long pages in the browser that users of Chrome and Edge have."""
    if not (program := shutil.which("chromium")):
        raise SystemExit("This needs Debian's package chromium.")
    _compare("Image", LONG_PAGES, 2, Path(program))


def pdfs() -> None:
    _compare("Pdfa", SITES[:1], 1.5, find_chromium())


def _compare(column: str, sites: Sequence[tuple[str, int]], target: float, browser: Path) -> None:
    rows = []
    for package, pages in sites:
        with nginx(debian_site(package)) as server:
            connection = f"{server.url};max_pages={pages};skip_link_with_matching_url={TOO_TALL}"
            rounds = [_race(connection, column, pages, browser) for _ in range(ROUNDS)]
        ours, stock = map(median, zip(*rounds, strict=True))
        work = f"{column} of {package} in {browser.name}, times as fast as scrapy-playwright"
        ratio = at_least(work, stock / ours, target)
        rows.append([package, pages, ours, stock, ratio])
    print(f"{column}, both in {browser.name}\n")
    header = ["Site", "Pages", "marshal-crawl, s", "scrapy-playwright, s", "Times as fast"]
    print_table(header, rows)


def _race(connection: str, column: str, pages: int, browser: Path) -> tuple[float, float]:
    """The stock spider is handed the URLs, stores nothing, and its PDFs are not PDF/A."""
    with scratch() as folder:
        env = {"MARSHAL_STORE": str(folder / "store.db"), "MARSHAL_CHROMIUM": str(browser)}
        harvest = [*MARSHAL_CRAWL, "harvest", connection, "--columns", f"Url,{column}", "-o", "-"]
        ours = measure(harvest, env=env)
        urls = [row["Url"] for row in map(json.loads, ours.output.splitlines()) if row[column]]
        (folder / "urls").write_text("\n".join(urls))
        arguments = [f"-acolumn={column}", f"-aurls={folder / 'urls'}", f"-afolder={folder}"]
        stock = measure([*SCRAPY, "runspider", STOCK, *arguments], cwd=folder, env=env)
        if not len(urls) == len(list(folder.glob("*.p[nd][gf]"))) == pages:
            raise SystemExit(f"A contender did not capture all {pages} pages.")
    return ours.seconds, stock.seconds


def memory(pages: int = LONG_RUN_PAGES) -> None:
    samples = []
    with scratch() as folder:
        _write_gallery(folder / "site", pages)
        with nginx(folder / "site") as server:
            connection = f"{server.url};captureDelay=0;siteWidth=400"
            command = [*MARSHAL_CRAWL, "harvest", connection, "--columns", "Url,Image"]
            with subprocess.Popen(command, cwd=folder, env=environment()) as process:
                while process.poll() is None:
                    samples.append(tree_memory_mb(process.pid, proportional=True))
                    time.sleep(1)
    if process.returncode:
        raise SystemExit("The long run failed.")
    peaks = [max(samples[len(samples) * n // 4 : len(samples) * (n + 1) // 4]) for n in range(4)]
    print(f"Peak PSS in MB of all processes in each quarter of {pages:,} screenshots\n")
    growth = peaks[3] / peaks[1]
    work = f"Memory in the last quarter of {pages:,} screenshots against the second"
    row = [*map(round, peaks), at_most(work, growth, MOST_GROWTH)]
    print_table(["First", "Second", "Third", "Fourth", "Fourth to second"], [row])
    if growth > MOST_GROWTH:
        raise SystemExit("The memory is not level.")


def _write_gallery(folder: Path, pages: int) -> None:
    folder.mkdir()
    folder.parent.chmod(0o755)
    Image.effect_noise((140, 140), 100).save(folder / "picture.png")
    for page in range(1, pages):
        images = (f"<img src=picture.png?{page}-{n}>" for n in range(IMAGES_PER_PAGE))
        (folder / f"{page}.html").write_text("".join(images))
    links = (f"<a href={page}.html></a>" for page in range(1, pages))
    (folder / "index.html").write_text("".join(links))


if __name__ == "__main__":
    main(*sys.argv[1:])
