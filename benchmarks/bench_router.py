"""The router beside the commands that do the same work, and under 200 clients at once."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

import orjson

from benchmarks.support.generated import GeneratedSite
from benchmarks.support.nginx import nginx
from benchmarks.support.report import at_least, at_most, print_table
from benchmarks.support.timing import MARSHAL_CRAWL, SCRAPY, measure, scratch
from benchmarks.tcp import Peer, router
from benchmarks.tcp_crowd import crowd
from marshal_crawl.model.tables import PAGE, TABLES

LARGE, SMALL = GeneratedSite(5000), GeneratedSite(1000)
CHILD_TABLES = [table.name for table in TABLES if table is not PAGE]
ROUNDS = 3


def main() -> None:
    live_pages()
    marshals_pattern()
    stored_rows()
    crowd()


def timed(work: Callable[[], int]) -> tuple[float, int]:
    started = time.perf_counter()
    count = work()
    return time.perf_counter() - started, count


def live_pages() -> None:
    crawls, queries = [], []
    with nginx(LARGE.folder()) as site:
        for _ in range(ROUNDS):
            with scratch() as folder:
                feed = folder / "pages.jsonl"
                command = [*SCRAPY, "crawl", "page", "-a", f"url={site.url}", "-O", feed]
                crawls.append(measure(command, env={"MARSHAL_STORE": str(folder / "a.db")}).seconds)
                started = time.perf_counter()
                with router(folder / "b.db") as server, Peer(server.port) as peer:
                    seconds, rows = timed(partial(peer.count, table="Page", connection=site.url))
                    queries.append((seconds, time.perf_counter() - started))
                assert rows == feed.read_bytes().count(b"\n") == LARGE.pages
    crawl = median(crawls)
    alone, with_start = map(median, zip(*queries, strict=True))
    print_table(
        [f"Page, {LARGE.pages:,} pages", "Seconds", "Ratio"],
        [
            ["`scrapy crawl page`", crawl, ""],
            [
                "A live query",
                alone,
                at_most("A live query against `scrapy crawl`", alone / crawl, 1.15),
            ],
            [
                "The same with the router's start",
                with_start,
                at_most("The same with the router's start", with_start / crawl, 1.15),
            ],
        ],
    )


def ask_table_by_table(port: int, url: str) -> int:
    """One request at a time, as Marshal asks."""
    with Peer(port) as peer:
        pages = [row["Url"] for row in peer.rows(table="Page", connection=url)]
        return len(pages) + sum(
            peer.count(table=table, connection=url, where={"Url": page})
            for page in pages
            for table in CHILD_TABLES
        )


def marshals_pattern() -> None:
    harvests, patterns = [], []
    with nginx(SMALL.folder()) as site:
        for _ in range(ROUNDS):
            with scratch() as folder:
                store = folder / "a.db"
                command = [*MARSHAL_CRAWL, "harvest", site.url, "--tables", "all", "--store", store]
                harvests.append((measure(command).seconds, site.take_traffic().requests))
                with router(folder / "b.db") as server:
                    seconds, rows = timed(partial(ask_table_by_table, server.port, site.url))
                patterns.append((seconds, site.take_traffic().requests))
                with closing(sqlite3.connect(store)) as db:
                    counts = (db.execute(f"SELECT count(*) FROM {each.view}") for each in TABLES)
                    assert rows == sum(count.fetchone()[0] for count in counts)
    harvest, harvest_requests = map(median, zip(*harvests, strict=True))
    pattern, requests = map(median, zip(*patterns, strict=True))
    verdicts = (
        at_most("Marshal's pattern, times the time of `tables=all`", pattern / harvest, 3),
        at_most("Marshal's pattern, times its requests", requests / harvest_requests, 1),
    )
    print_table(
        [f"All tables, {SMALL.pages:,} pages", "Seconds", "Ratio", "Requests", "Ratio"],
        [
            ["`harvest --tables all`", harvest, "", harvest_requests, ""],
            ["Marshal's pattern", pattern, verdicts[0], requests, verdicts[1]],
        ],
    )


def bare_loop(store: Path, view: str, columns: list[str]) -> int:
    """Reads and encodes, but sends nothing."""
    count = 0
    with closing(sqlite3.connect(store)) as db:
        names = ", ".join(f'"{name}"' for name in columns)
        for record in db.execute(f"SELECT {names} FROM {view}"):
            orjson.dumps(dict(zip(columns, record, strict=False)))
            count += 1
    return count


def stored_rows() -> None:
    page, anchors = ([column.name for column in table.select(None)] for table in TABLES[:2])
    cases = [
        ("Page", PAGE, page),
        ("Page, Url and Title", PAGE, ["Url", "Title"]),
        ("Page-AHref", TABLES[1], anchors),
    ]
    results = []
    with nginx(LARGE.folder()) as site, scratch() as folder:
        store = folder / "a.db"
        measure([*MARSHAL_CRAWL, "harvest", site.url, "--tables", "AHref", "--store", store])
        with router(store) as server, Peer(server.port) as peer:
            for name, table, columns in cases:
                query = {"table": table.name, "connection": site.url, "columns": columns}
                ours, bare = [], []
                for _ in range(ROUNDS):
                    bare.append(timed(partial(bare_loop, store, table.view, columns)))
                    ours.append(timed(partial(peer.count, **query, source="store")))
                assert {rows for _, rows in ours} == {rows for _, rows in bare}
                rates = [median(rows / seconds for seconds, rows in each) for each in (bare, ours)]
                work = f"Stored rows ({name}), times the rate of a bare loop"
                results.append([name, *map(round, rates), at_least(work, rates[1] / rates[0], 0.5)])
    print_table(["Stored rows a second", "sqlite3 and orjson", "Router", "Ratio"], results)
