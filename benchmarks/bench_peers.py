"""Two workers against native crawlers: spider-rs, which only lists URLs, and wget2 with lxml."""

import subprocess
import sys
from pathlib import Path

from benchmarks.support.crawling import CONNECTIONS
from benchmarks.support.generated import GeneratedSite
from benchmarks.support.nginx import nginx
from benchmarks.support.race import Run, harvest, race
from benchmarks.support.report import at_least, at_most
from benchmarks.support.timing import ROOT, measure, scratch
from tests.support.stores import sqlite_rows

TABLES = "Page-AHref,Page-Meta"
# What both sides must agree on.
SAME = (
    "SELECT count(*), count(DISTINCT Url), sum(length(Title)), max(MD5) FROM page",
    "SELECT count(*), sum(length(AbsoluteUrl)), sum(length(Content)), max(Raw) FROM page_ahref",
    "SELECT count(*), sum(length(Content)) FROM page_meta",
)


def main(pages: int = 20_000, runs: int = 3) -> None:
    subprocess.run([ROOT / "scripts/spider-rs.sh"], check=True)
    with nginx(GeneratedSite(10).folder()) as server:
        three_tables(server.url)  # Nobody's time includes compiling byte code.
    with nginx(GeneratedSite(pages).folder()) as server:
        url = server.url
        print(f"{pages:,} pages, whole processes, median of {runs}.")
        print(f"spider-rs chooses its number of connections; the others have {CONNECTIONS}.\n")
        stored, listed = race(
            runs,
            {
                "Pages stored, 2 workers": lambda: stored_urls(url),
                "URLs listed by spider-rs": lambda: listed_urls(url),
            },
        )
        ours, script, pooled = race(
            runs,
            {
                "Three tables, 2 workers": lambda: three_tables(url),
                "wget2, then lxml": lambda: wget_tables(url, 1),
                "wget2, then lxml in 2 processes": lambda: wget_tables(url, 2),
            },
        )
    work = f"{pages:,} pages stored by two workers, times the time that spider-rs lists them in"
    at_most(work, stored / listed, 1.75)
    at_least("Three tables on two workers, times as fast as wget2 and lxml", script / ours, 1.6)
    print(f"Two workers are {pooled / ours:.2f} times as fast as wget2 and lxml in 2 processes.")


def stored_urls(url: str) -> Run:
    with scratch() as folder:
        seconds = harvest(f"{url};max_connections_per_host={CONNECTIONS};workers=2", folder, None)
        rows = sqlite_rows(folder / "marshal.db", "SELECT Url FROM page WHERE StatusCode = 200")
        return seconds, tuple(sorted(row["Url"] for row in rows))


def listed_urls(url: str) -> Run:
    env = {"NODE_PATH": str(ROOT / ".tools/spider-rs/node_modules")}
    run = measure(["node", ROOT / "benchmarks/baselines/spider_rs.js", url], env=env)
    return run.seconds, tuple(sorted(run.output.split()))


def three_tables(url: str) -> Run:
    connection = f"{url};max_connections_per_host={CONNECTIONS};workers=2"
    with scratch() as folder:
        seconds = harvest(connection, folder, None, "--tables", TABLES)
        return seconds, summary_of(folder / "marshal.db")


def wget_tables(url: str, processes: int) -> Run:
    program = [sys.executable, "-m", "benchmarks.baselines.wget_tables"]
    with scratch() as folder:
        run = measure([*program, url, "tables.db", str(CONNECTIONS), str(processes)], folder)
        return run.seconds, summary_of(folder / "tables.db")


def summary_of(database: Path) -> object:
    return tuple(value for sql in SAME for value in sqlite_rows(database, sql)[0].values())
