"""Indexing and ranked queries against SQLite's FTS5, and how upload and indexing scale."""

import asyncio
import html
import random
import re
import sqlite3
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from time import perf_counter
from urllib.request import ProxyHandler, build_opener

import orjson

from benchmarks.support.debian import SITES, debian_site
from benchmarks.support.nginx import nginx
from benchmarks.support.report import at_least, at_most, print_table
from benchmarks.support.timing import MARSHAL_CRAWL, environment, measure, scratch
from marshal_crawl.download.network import Network
from marshal_crawl.extract.visible import visible_text
from marshal_crawl.model.urls import TypedUrl
from marshal_crawl.search.index import IndexFolder
from marshal_crawl.search.indexer import catch_up
from marshal_crawl.search.searcher import Search, SearchRequest
from marshal_crawl.search.upload import Remote, Upload
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.search.index import RecordLog, record_entries, request_indexing

RECORDS, PER_PAGE, ROUNDS, QUERIES = 100_000, 100, 5, 300
LOG = RecordLog("text", is_uploaded=False)
THEME = """start = {start}
each = "li"
key = ["number"]
[fields]
number = "u"
title = "b"
body = "p"
"""
CRONTAB = """<crontab><thread name="t"><parameter><period>1</period></parameter>
<step name="crawl"><theme>text</theme></step></thread></crontab>"""
TOP_TEN = """SELECT url, number, title, body, snippet(f, 3, '[', ']', '…', 30) FROM f
    WHERE f MATCH ? ORDER BY rank LIMIT 10"""
TOTAL = "SELECT count(*) FROM f WHERE f MATCH ?"
Record = tuple[str, str]


def _real_records() -> list[Record]:
    """The manuals' text cut into equal runs of words, none used twice, with its file's name."""
    words = [
        (file.stem, word)
        for package in SITES
        for file in sorted(debian_site(package).rglob("*.html"))
        for word in visible_text(file.read_bytes()).split()
    ]
    size = len(words) // RECORDS
    runs = (words[n * size : (n + 1) * size] for n in range(RECORDS))
    records = [(run[0][0], " ".join(word for _, word in run)) for run in runs]
    random.Random(0).shuffle(records)
    print(f"{RECORDS:,} records of {size} words.\n")
    return records


def _crawl(folder: Path, records: list[Record]) -> Database:
    (site := folder / "site").mkdir(parents=True)
    (folder / "themes").mkdir()
    for first in range(0, len(records), PER_PAGE):
        some = enumerate(records[first : first + PER_PAGE], first)
        items = (f"<li><u>{n}</u><b>{title}</b><p>{html.escape(body)}" for n, (title, body) in some)
        (site / f"{first}.html").write_text("<meta charset=utf-8>" + "".join(items), "utf-8")
    with nginx(site) as server:
        urls = [f"{server.url}{first}.html" for first in range(0, len(records), PER_PAGE)]
        (folder / "themes/text.toml").write_text(THEME.format(start=urls))
        (folder / "crontab.xml").write_text(CRONTAB)
        measure([*MARSHAL_CRAWL, "schedule", "--once"], folder)
    db = open_store(folder / "marshal.db")
    assert db.scalar("SELECT count(*) FROM record") == len(records)
    request_indexing(db, LOG)
    return db


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    started = perf_counter()
    work(*arguments)
    return perf_counter() - started


def _index_ours(db: Database) -> None:
    with (folder := IndexFolder(db)).locked(0):
        catch_up(db, folder, rebuild=True)


def _index_fts5(db: Database, path: Path) -> None:
    """From the same log, in one transaction, with the same fields searchable."""
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as fts, fts:
        fts.execute("CREATE VIRTUAL TABLE f USING fts5(url, number, title, body)")
        after = 0
        while entries := record_entries(db, LOG, after):
            rows = ((entry[4], *orjson.loads(entry[5]).values()) for entry in entries)
            fts.executemany("INSERT INTO f VALUES (?, ?, ?, ?)", rows)
            after = entries[-1][0]


def _queries(records: list[Record]) -> dict[str, list[str]]:
    """Words of four letters or more, drawn as they stand in the text unless said otherwise."""
    chance = random.Random(1)
    pairs = (re.search(r"\b([a-z]{4,}) ([a-z]{4,})(?!\S)", body) for _, body in records)
    found = [pair.groups() for pair in pairs if pair]
    vocabulary = sorted({word for _, word in found})
    return {
        "One word": [word for _, word in chance.sample(found, QUERIES)],
        "Two words": [" ".join(pair) for pair in chance.sample(found, QUERIES)],
        "A phrase": ['"{} {}"'.format(*pair) for pair in chance.sample(found, QUERIES)],
        "One word, evenly from the vocabulary": chance.sample(vocabulary, QUERIES),
    }


def _compare_queries(db: Database, path: Path, records: list[Record]) -> None:
    """Ours always counts all hits. FTS5 is timed without that, and with it."""
    folder, times = IndexFolder(db), {}
    with closing(sqlite3.connect(path)) as fts:

        def ours(query: str) -> int:
            return Search(db, SearchRequest(query)).run(folder).total

        def ask(sql: str, query: str) -> list[tuple]:
            return fts.execute(sql, (f"{{number title body}}: ({query})",)).fetchall()

        for kind, queries in _queries(records).items():
            if differing := [q for q in queries if ours(q) != ask(TOTAL, q)[0][0]]:
                print(f"The totals differ for {differing}.\n")
            for query in queries:
                ask(TOP_TEN, query)
            top_ten = [_seconds(ask, TOP_TEN, query) for query in queries]
            total = [_seconds(ask, TOTAL, query) for query in queries]
            mine = [_seconds(ours, query) for query in queries]
            times[kind] = [(a, a + b, c) for a, b, c in zip(top_ten, total, mine, strict=True)]
    times["All"] = [each for kind in times.values() for each in kind]
    rows = []
    for kind, triples in times.items():
        bare, counted, mine = (median(column) * 1000 for column in zip(*triples, strict=True))
        work = "The median top-ten query, times as fast as FTS5"
        ratio = at_least(work, bare / mine, 2) if kind == "All" else bare / mine
        rows.append((kind, bare, counted, mine, ratio, counted / mine))
    heads = ["FTS5, ms", "With total, ms", "Ours, ms", "FTS5 / ours", "With total"]
    print_table(["Median top-ten query", *heads], rows)


@contextmanager
def _server(folder: Path) -> Iterator[str]:
    env = environment({"MARSHAL_ACCOUNT": "bench", "MARSHAL_PASSWORD": "bench"})
    command = [*MARSHAL_CRAWL, "web", "--port", "0", "--public-search"]
    with subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.PIPE, text=True) as web:
        try:
            yield web.stderr.readline().split()[-1]
        finally:
            web.kill()


def _upload_and_index(db: Database, count: int) -> float:
    """Into an empty server, until it finds all of them. No process start is counted."""

    async def here(work):
        return work(db)

    async def send(url: str) -> None:
        remote = Remote(network := Network(), TypedUrl(url, "bench", "bench"))
        await Upload(db, here, remote, LOG.theme).run()
        await remote.index(LOG.theme)
        await network.close()

    with scratch() as folder, _server(folder) as url:
        started, answer = perf_counter(), {"complete": False}
        asyncio.run(send(url))
        while not answer["complete"]:
            with build_opener(ProxyHandler({})).open(f"{url}search?q=url:html") as response:
                answer = orjson.loads(response.read())
        assert answer["total"] == count, answer["total"]
        return perf_counter() - started


def main() -> None:
    records = _real_records()
    with (
        scratch() as folder,
        _crawl(folder / "all", records) as db,
        _crawl(folder / "tenth", records[: RECORDS // 10]) as tenth,
    ):
        path = folder / "fts5.db"
        times = [
            (_seconds(_index_fts5, db, path), _seconds(_index_ours, db)) for _ in range(ROUNDS)
        ]
        theirs, ours = map(median, zip(*times, strict=True))
        row = ("Indexing", theirs, ours, at_most("Indexing, times FTS5's time", ours / theirs, 1))
        print_table(["", "FTS5, s", "Ours, s", "Ours / FTS5"], [row])
        _compare_queries(db, path, records)
        small, large = _upload_and_index(tenth, RECORDS // 10), _upload_and_index(db, RECORDS)
        work = f"Uploading and indexing {RECORDS:,} records against {RECORDS // 10:,}"
        row = ("Upload and index", small, large, at_most(work, large / small, 12))
        print_table(["", f"{RECORDS // 10:,}, s", f"{RECORDS:,}, s", "Ratio"], [row])
