"""What the store costs as the work grows. BENCH_HUGE=1 adds 500,000 pages against 50,000."""

import hashlib
import json
import os
import random
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.support.board import OPTIONS
from benchmarks.support.crawling import CONNECTIONS
from benchmarks.support.generated import GeneratedSite
from benchmarks.support.nginx import nginx
from benchmarks.support.report import at_most, print_table
from benchmarks.support.timing import MARSHAL_CRAWL, measure, scratch

# The example of docs/store.md.
JOIN = """SELECT a.Url, a.Href FROM page_ahref a JOIN page p ON p.Url = a.AbsoluteUrl
    WHERE p.StatusCode = 404"""
PER_PAGE = 100
LIST = """start = {start}
each = "li"
key = ["link"]
next_page = "a.next::attr(href)"
[fields]
link = {{ css = "a::attr(href)", type = "url" }}
name = "a"
price = {{ css = "b", type = "number", decimal = "." }}
"""
ITEM = '[fields]\ntitle = { css = "h1", required = true }\nsummary = "p"\n'

Row = list[object]


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float
    # All that it gave to write calls, which is more than reaches the disk.
    written_mb: float


def main(pages: int = 100_000, clues: int = 50_000, records: int = 200_000, mb: int = 500) -> None:
    rows = [
        *page_writes(pages),
        clue_writes(clues),
        join(pages),
        *recrawl_memory(records),
        *large_file(mb),
    ]
    if os.environ.get("BENCH_HUGE") == "1":
        rows.append(tenfold_time(5 * pages))
    print_table(["Work", "Measured", "Against", "Ratio"], rows)


def compare(work: str, measured: float, against: float, target: float) -> Row:
    return [work, measured, against, at_most(work, measured / against, target)]


def run(folder: Path, *arguments: str | Path) -> Usage:
    """Run one of our commands on the store in this folder."""
    counted = [sys.executable, "-m", "benchmarks.support.usage", *MARSHAL_CRAWL, *arguments]
    measured = measure(counted, cwd=folder)
    return Usage(measured.seconds, *json.loads(measured.output))


def query(folder: Path, sql: str) -> list[tuple[int, ...]]:
    with closing(sqlite3.connect(folder / "marshal.db")) as db:
        return db.execute(sql).fetchall()


def require_count(folder: Path, rows: str, expected: int) -> None:
    if (found := query(folder, f"SELECT count(*) FROM {rows}")[0][0]) != expected:
        raise SystemExit(f"{found:,} rows of {rows}, where there should be {expected:,}.")


@contextmanager
def harvested(pages: int, *options: str, missing: str = "/none") -> Iterator[tuple[Path, Usage]]:
    """Harvest a site of small pages into a new store."""
    site = GeneratedSite(pages, page_bytes=1_000, links=10)
    gone = f'location ~ "{missing}" {{ return 404; }}'
    # Or a large site would be served from the disk, and a small one from memory.
    for file in site.folder().glob("*/*.html"):
        file.read_bytes()
    with nginx(site.folder(), directives=gone) as server, scratch() as folder:
        connection = f"{server.url};max_connections_per_host={CONNECTIONS}"
        usage = run(folder, "harvest", connection, *options)
        require_count(folder, "page", pages)
        yield folder, usage


def page_writes(pages: int) -> list[Row]:
    with harvested(pages) as (folder, usage):
        size = (folder / "marshal.db").stat().st_size / 1e6
    work = f"MB written for {pages:,} small pages, against the store's size"
    return [compare(work, usage.written_mb, size, 5)]


def tenfold_time(pages: int) -> Row:
    def seconds(count: int) -> float:
        with harvested(count) as (_, usage):
            return usage.seconds

    before, large = seconds(pages // 10), seconds(pages)
    small = min(before, seconds(pages // 10), seconds(pages // 10))
    work = f"Seconds for {pages:,} pages against the best of three for {pages // 10:,}"
    return compare(work, large, small, 11)


def join(pages: int) -> Row:
    def seconds(count: int) -> float:
        # The last hundredth. With one missing page, a plan that is quadratic in them would pass.
        last = f"/99{'.' * (len(str(count - 1)) - 2)}[.]html"
        with harvested(count, "--tables", "Page-AHref", missing=last) as (folder, _):
            times = []
            for _ in range(3):
                started = time.process_time()
                if not query(folder, JOIN):
                    raise SystemExit("The join did not find the links to the missing pages.")
                times.append(time.process_time() - started)
            return min(times)

    work = f"CPU seconds for the join of the docs, {pages:,} pages against {pages // 10:,}"
    return compare(work, seconds(pages), seconds(pages // 10), 12)


@contextmanager
def served(files: Iterator[tuple[str, str]]) -> Iterator[str]:
    with scratch() as site:
        site.chmod(0o755)
        for name, content in files:
            (site / name).write_text(f"<!DOCTYPE html><title>{name}</title>{content}")
        with nginx(site) as server:
            yield server.url


def write_theme(folder: Path, name: str, text: str) -> None:
    (folder / "themes").mkdir(exist_ok=True)
    (folder / f"themes/{name}.toml").write_text(OPTIONS + text)


def clue_writes(clues: int) -> Row:
    def written(count: int, url: str) -> float:
        with scratch() as folder:
            start = json.dumps([f"{url}{n}.html" for n in range(count)])
            write_theme(folder, "item", f"start = {start}\n{ITEM}")
            usage = run(folder, "theme", "run", "item", "-o", "records.csv")
            require_count(folder, "record", count)
            return usage.written_mb

    items = ((f"{n}.html", f"<h1>Item {n}</h1><p>{'Some words. ' * 20}") for n in range(clues))
    with served(items) as url:
        large, small = written(clues, url), written(clues // 10, url)
    return compare(f"MB written for {clues:,} clues against {clues // 10:,}", large, small, 12)


def list_pages(records: int, lists: int) -> Iterator[tuple[str, str]]:
    pages = records // lists // PER_PAGE
    for page in range(lists * pages):
        numbers = range(page * PER_PAGE, (page + 1) * PER_PAGE)
        items = "".join(f'<li><a href="/item/{n}">Item {n}</a><b>{n % 997}.50</b>' for n in numbers)
        more = f'<a class="next" href="{page + 1}.html">Next</a>' if (page + 1) % pages else ""
        yield f"{page}.html", f"<ul>{items}</ul>{more}"


def recrawl_memory(records: int) -> list[Row]:
    def peak(count: int, lists: int) -> float:
        with served(list_pages(count, lists)) as url, scratch() as folder:
            firsts = range(0, count // PER_PAGE, count // PER_PAGE // lists)
            start = json.dumps([f"{url}{first}.html" for first in firsts])
            write_theme(folder, "list", LIST.format(start=start))
            run(folder, "theme", "run", "list")
            usage = run(folder, "theme", "run", "list", "-o", "records.csv")
            require_count(folder, "record", count)
            require_count(folder, "showing WHERE crawl_id > 1", count)
            return usage.peak_mb

    work = f"Peak MB for a recrawl of {records:,} records against {records // 10:,}"
    return [
        compare(f"{work}, {shape}", peak(records, lists), peak(records // 10, lists), 1.3)
        for lists, shape in ((1, "one list"), (20, "20 lists"))
    ]


def large_file(mb: int) -> list[Row]:
    chance, digest = random.Random(1), hashlib.sha256()
    with scratch() as site, scratch() as folder:
        site.chmod(0o755)
        with (site / "large.bin").open("wb") as file:
            for _ in range(mb):
                file.write(chunk := chance.randbytes(1_000_000))
                digest.update(chunk)
        with nginx(site) as server:
            connection = f"{server.url}large.bin;max_page_size={mb * 1000}"
            peaks = {
                "storing": run(folder, "harvest", connection).peak_mb,
                "recrawling": run(folder, "harvest", connection).peak_mb,
            }
        for work, target in (("a folder", "files/"), ("WARC", "a.warc"), ("JSON", "a.jsonl")):
            usage = run(folder, "export", "Page", "--columns", "Url,Content", "-o", target)
            peaks[f"exporting to {work}"] = usage.peak_mb
        with (folder / "files/large.bin").open("rb") as exported:
            if hashlib.file_digest(exported, "sha256").digest() != digest.digest():
                raise SystemExit("The exported file differs.")
        if min((folder / name).stat().st_size for name in ("a.warc", "a.jsonl")) < mb * 1e6:
            raise SystemExit("An export lacks the file.")
    return [
        compare(f"Peak MB for a file of {mb} MB, {work}", peak, 250, 1)
        for work, peak in peaks.items()
    ]
