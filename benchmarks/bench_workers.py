"""Two workers against one, PostgreSQL against SQLite, wget2 with lxml, and a shared host limit."""

import json
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.support.crawling import COLUMNS, CONNECTIONS
from benchmarks.support.generated import GeneratedSite, page_path
from benchmarks.support.nginx import nginx
from benchmarks.support.report import at_least, at_most, print_table
from benchmarks.support.timing import MARSHAL_CRAWL, measure, scratch
from tests.support.postgres import PostgresServer
from tests.support.site import Reply, Site
from tests.support.stores import PostgresStore, sqlite_rows

TABLES = "Page-AHref,Page-Meta"
# What both sides must agree on.
SAME = (
    "SELECT count(*), count(DISTINCT Url), sum(length(Title)), max(MD5) FROM page",
    "SELECT count(*), sum(length(AbsoluteUrl)), sum(length(Content)), max(Raw) FROM page_ahref",
    "SELECT count(*), sum(length(Content)) FROM page_meta",
)
SLOW_SECONDS, SLOW_PAGES, SLOW_LIMIT = 0.1, 1000, 8

# The seconds, and what came of them.
Run = tuple[float, object]


def main(pages: int = 20_000, runs: int = 5) -> None:
    with nginx(GeneratedSite(pages).folder()) as server, closing(PostgresServer(())) as postgres:
        url = server.url
        print(f"{pages:,} pages, {CONNECTIONS} connections, whole processes, median of {runs}.\n")
        one, two, one_there, _ = race(
            runs,
            {
                "SQLite, 1 worker": lambda: page_rows(url, 1),
                "SQLite, 2 workers": lambda: page_rows(url, 2),
                "PostgreSQL, 1 worker": lambda: page_rows(url, 1, postgres),
                "PostgreSQL, 2 workers": lambda: page_rows(url, 2, postgres),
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
        costs(url, pages, postgres)
    at_least("Three tables on two workers, times as fast as wget2 and lxml", script / ours, 1.25)
    at_least("Two workers, times as fast as one", one / two, 1.5)
    at_most("PostgreSQL, times SQLite's time", one_there / one, 1.5)
    print(f"Two workers are {pooled / ours:.2f} times as fast as wget2 and lxml in 2 processes.\n")
    shared_limit()


def race(runs: int, contenders: dict[str, Callable[[], Run]]) -> list[float]:
    rounds = [[contender() for contender in contenders.values()] for _ in range(runs)]
    if len({result for each in rounds for _, result in each}) > 1:
        raise SystemExit(f"The rows differ among: {', '.join(contenders)}")
    times = [[seconds for seconds, _ in column] for column in zip(*rounds, strict=True)]
    print_table(
        ["Run", "Seconds", "Fastest", "Slowest"],
        ([name, median(t), min(t), max(t)] for name, t in zip(contenders, times, strict=True)),
    )
    return [median(each) for each in times]


def harvest(connection: str, folder: Path, store: str | None, *arguments: str) -> float:
    command = [*MARSHAL_CRAWL, "harvest", connection, *arguments]
    return measure(command, folder, {"MARSHAL_STORE": store or "marshal.db"}).seconds


def page_rows(url: str, workers: int, postgres: PostgresServer | None = None) -> Run:
    connection = f"{url};max_connections_per_host={CONNECTIONS};workers={workers}"
    output = ("--columns", f"{COLUMNS},Depth,TitlePath", "-o", "rows.jsonl")
    store = postgres.new_database() if postgres else None
    with scratch() as folder:
        seconds = harvest(connection, folder, store, *output)
        if postgres and store:
            postgres.drop_database(store)
        return seconds, (folder / "rows.jsonl").read_bytes()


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


def costs(url: str, pages: int, postgres: PostgresServer) -> None:
    store = PostgresStore(postgres.new_database())
    sizes = """SELECT pg_database_size(current_database()) AS store,
        pg_total_relation_size('body') AS bodies, pg_current_wal_lsn() - '0/0' AS log"""
    [before] = store.rows(sizes.replace("pg_total_relation_size('body')", "0"))
    program = [sys.executable, "-m", "benchmarks.support.costs", "harvest"]
    connection = f"{url};max_connections_per_host={CONNECTIONS}"
    seconds = json.loads(measure([*program, connection], env={"MARSHAL_STORE": store}).output)
    [after] = store.rows(sizes)
    print_table(
        ["On PostgreSQL, as in a large run", "For each page"],
        [
            *([f"{name}, microseconds", round(s / pages * 1e6)] for name, s in seconds.items()),
            *([f"{name}, bytes", int(after[name] - before[name]) // pages] for name in after),
        ],
    )


def shared_limit() -> None:
    pages = GeneratedSite(SLOW_PAGES)
    routes = {page_path(n): Reply(pages.html(n), delay=SLOW_SECONDS) for n in range(SLOW_PAGES)}
    with closing(Site(routes)) as site, scratch() as folder:
        harvest(f"{site.url()};max_connections_per_host={SLOW_LIMIT};workers=4", folder, None)
        sql = "SELECT count(*) AS n FROM visit WHERE state = 1 GROUP BY worker_id"
        shares = " + ".join(str(row["n"]) for row in sqlite_rows(folder / "marshal.db", sql))
        seconds = site.requests[-1].time + SLOW_SECONDS - site.requests[0].time
        mean = len(site.paths()) * SLOW_SECONDS / seconds
        print(f"Four workers, {SLOW_PAGES:,} pages that answer in {SLOW_SECONDS * 1000:.0f} ms.\n")
        print_table(
            ["Host limit", "Most at once", "Mean at once", "Pages by worker"],
            [[SLOW_LIMIT, site.most_at_once, mean, shares]],
        )
