"""Two workers against one, PostgreSQL against SQLite, and a shared host limit."""

import json
import sys
from contextlib import closing

from benchmarks.support.crawling import COLUMNS, CONNECTIONS
from benchmarks.support.generated import GeneratedSite, page_path
from benchmarks.support.nginx import nginx
from benchmarks.support.race import Run, harvest, race
from benchmarks.support.report import at_least, at_most, print_table
from benchmarks.support.timing import measure, scratch
from tests.support.postgres import PostgresServer
from tests.support.site import Reply, Site
from tests.support.stores import PostgresStore, sqlite_rows

SLOW_SECONDS, SLOW_PAGES, SLOW_LIMIT = 0.1, 1000, 8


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
        costs(url, pages, postgres)
    at_least("Two workers, times as fast as one", one / two, 1.5)
    at_most("PostgreSQL, times SQLite's time", one_there / one, 1.5)
    shared_limit()


def page_rows(url: str, workers: int, postgres: PostgresServer | None = None) -> Run:
    connection = f"{url};max_connections_per_host={CONNECTIONS};workers={workers}"
    output = ("--columns", f"{COLUMNS},Depth,TitlePath", "-o", "rows.jsonl")
    store = postgres.new_database() if postgres else None
    with scratch() as folder:
        seconds = harvest(connection, folder, store, *output)
        if postgres and store:
            postgres.drop_database(store)
        return seconds, (folder / "rows.jsonl").read_bytes()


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
