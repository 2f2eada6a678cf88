"""Captures of real pages against stock scrapy-playwright, and memory over a long run."""

import json
import subprocess
import time
from pathlib import Path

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
from marshal_crawl.browser.finding import find_chromium

PAGES = 80
LONG_RUN_PAGES = 2000
IMAGES_PER_PAGE = 10
STOCK = ROOT / "benchmarks/baselines/stock_playwright.py"


def main() -> None:
    speed()
    memory()


def speed(pages: int = PAGES, columns: tuple[str, ...] = ("Image", "Pdfa")) -> None:
    rows = []
    with nginx(debian_site("postgresql-doc-15")) as server:
        for column in columns:
            ours, stock = _race(f"{server.url};max_pages={pages}", column, pages)
            ratio = at_least(stock / ours, 1.8) if column == "Image" else stock / ours
            rows.append([column, ours, stock, ratio])
    print(f"{pages} pages of the PostgreSQL manual, both in {find_chromium().name}\n")
    print_table(["Column", "marshal-crawl, s", "scrapy-playwright, s", "Times as fast"], rows)


def _race(connection: str, column: str, pages: int) -> tuple[float, float]:
    """The stock spider is handed the URLs, stores nothing, and its PDFs are not PDF/A."""
    with scratch() as folder:
        env = {"MARSHAL_STORE": str(folder / "store.db"), "MARSHAL_CHROMIUM": str(find_chromium())}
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
                    samples.append(tree_memory_mb(process.pid))
                    time.sleep(0.5)
    if process.returncode:
        raise SystemExit("The long run failed.")
    peaks = [max(samples[len(samples) * n // 4 : len(samples) * (n + 1) // 4]) for n in range(4)]
    print(f"Peak MB of all processes in each quarter of {pages:,} screenshots\n")
    row = [*map(round, peaks), at_most(peaks[3] / peaks[1], 1.15)]
    print_table(["First", "Second", "Third", "Fourth", "Fourth to second"], [row])


def _write_gallery(folder: Path, pages: int) -> None:
    folder.mkdir()
    folder.parent.chmod(0o755)
    picture = (
        "<svg xmlns='http://www.w3.org/2000/svg' width='60' height='60'><circle r='50'/></svg>"
    )
    (folder / "picture.svg").write_text(picture + " " * 20_000)
    for page in range(1, pages):
        images = (f"<img src=picture.svg?{page}-{n}>" for n in range(IMAGES_PER_PAGE))
        (folder / f"{page}.html").write_text("".join(images))
    links = (f"<a href={page}.html></a>" for page in range(1, pages))
    (folder / "index.html").write_text("".join(links))
