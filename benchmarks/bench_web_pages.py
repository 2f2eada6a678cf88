"""How long each web page takes on a large store, and while a download runs."""

import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil

from benchmarks.support.generated import CHILDREN, GeneratedSite
from benchmarks.support.nginx import HOST, free_port, nginx
from benchmarks.support.report import print_table
from benchmarks.support.timing import MARSHAL_CRAWL, environment, measure, scratch, tree_memory_mb

REPEATS = 5
ONE_IN_A_HUNDRED_IS_BROKEN = r"location ~ 77\.html$ { return 404; }"
# While these files exist, one page in a hundred shows another, and half of all pages refuse.
LATER_DAYS = r"""
if (-f "{folder}/edited") {{ rewrite ^(?<stem>.*)33\.html$ ${{stem}}34.html; }}
if (-f "{folder}/refusing") {{ rewrite [0-4]\.html$ /refused; }}
location = /refused {{ return 403; }}
"""
THEME = """start = ["{url}"]
options = "max_connections_per_host=16"
[fields]
title = "h1"
text = "p"
[[clues]]
theme = "page"
css = "li:nth-child(-n+{children}) a::attr(href)"
"""


def fetch(port: int, address: str) -> tuple[float, int, bytes]:
    """Return the seconds, the size, and the end of the body."""
    started, size, last = time.perf_counter(), 0, b""
    with closing(HTTPConnection(HOST, port, timeout=600)) as connection:
        connection.request("GET", address)
        response = connection.getresponse()
        if response.status != 200:
            raise SystemExit(f"{address} answered {response.status}.")
        while chunk := response.read(1 << 20):
            size, last = size + len(chunk), chunk
    return time.perf_counter() - started, size, last


def timed(port: int, pid: int, address: str) -> tuple[float, float]:
    """Return a request's median milliseconds, and the server's mean CPU time for one."""
    server = psutil.Process(pid)
    fetch(port, address)
    before = sum(server.cpu_times()[:2])
    median = statistics.median(fetch(port, address)[0] for _ in range(REPEATS))
    return median * 1000, (sum(server.cpu_times()[:2]) - before) / REPEATS * 1000


def report(port: int, pid: int, pages: int) -> None:
    while b'"complete":true' not in fetch(port, "/search?q=page")[2]:
        time.sleep(0.5)
    [broken] = fetch(port, "/download?show=Url&column=Url&text=/0/77.html")[2].decode().split()[1:]
    late = f"at={pages - 200}&n={pages - 201}"
    addresses = {
        "Search": "/?q=page",
        "A stored copy": "/row?at=1&q=page",
        "Data": "/data",
        "Page, the first rows": "/table",
        "Page, the last rows": f"/table?{late}",
        "Page, the previous rows": f"/table?{late}&back=1",
        "Page, filtered to one in a hundred": "/table?column=StatusCode&match=is&text=404",
        "Page, filtered to nothing": "/table?text=nowhere",
        "Page-AHref": "/table?table=Page-AHref",
        "Harvests": "/harvests",
        "A harvest, with its broken links": "/harvest?run=1",
        "A harvest's rows": "/table?run=1",
        "Every broken link": "/table?table=broken-links&run=1",
        "All links to one broken URL": f"/table?table=broken-links&run=1&url={broken}",
        "Changes": "/changes",
        "A site's changes": "/site-changes?run=1",
        "A site's edits, with their diffs": "/site-changes?run=2",
        "A site's changes of all time, the last": f"/site-changes?run=2&days=9&at={pages - 200}",
        "A page's history": f"/site-changes?run=2&days=9&url={broken.replace('77.', '33.')}",
        "A held harvest": "/held?run=3",
        "A theme's changes of all time": "/theme-changes?theme=page&days=9",
        "A record's history": "/theme-changes?theme=page&record=1",
        "A theme's held round": "/held?theme=page",
        "Start": "/start",
        "Threads": "/threads",
    }
    rows = [(name, *timed(port, pid, address)) for name, address in addresses.items()]
    before, memory, waits = tree_memory_mb(pid), [], []
    with ThreadPoolExecutor(1) as pool:
        download = pool.submit(fetch, port, "/download?format=jsonl&all=1")
        while not waits or not download.done():
            waits.append(fetch(port, "/table")[0] * 1000)
            memory.append(tree_memory_mb(pid))
            time.sleep(0.1)
    print_table((f"{pages:,} pages", "Median ms", "CPU ms"), rows)
    print(f"Page, the first rows, during a download: {statistics.median(waits):.0f} ms.")
    seconds, size, _ = download.result()
    growth = max(memory) - before
    print(f"Download: {size / 1e6:,.0f} MB in {seconds:.1f} s; the server grew by {growth:.0f} MB.")


def fill_store(site: GeneratedSite, folder: Path) -> None:
    """Harvest and crawl the site, harvest its edits, and have a round of each held."""
    directives = ONE_IN_A_HUNDRED_IS_BROKEN + LATER_DAYS.format(folder=folder)
    with nginx(site.folder(), directives) as server:
        connection = f"{server.url};max_connections_per_host=16;tables=Page-AHref"
        harvest = [*MARSHAL_CRAWL, "harvest", connection]
        crawl = [*MARSHAL_CRAWL, "theme", "run", "page"]
        (folder / "themes").mkdir()
        (folder / "themes/page.toml").write_text(THEME.format(url=server.url, children=CHILDREN))
        measure(harvest, folder)
        measure(crawl, folder, statuses=(0, 3))
        (folder / "edited").touch()
        measure(harvest, folder)
        (folder / "refusing").touch()
        for command in (harvest, crawl):
            measure(command, folder, statuses=(1,))


def main(pages: int = 50_000) -> None:
    site = GeneratedSite(pages, page_bytes=4000)
    with scratch() as folder:
        fill_store(site, folder)
        port = free_port()
        command = [*MARSHAL_CRAWL, "web", "--port", str(port)]
        with subprocess.Popen(
            command, cwd=folder, env=environment(), stderr=subprocess.PIPE
        ) as web:
            assert web.stderr
            try:
                web.stderr.readline()  # It says where it listens.
                report(port, web.pid, pages)
            finally:
                web.terminate()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
