"""Each check gives what it finds wrong, a sentence at a time."""

import csv
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from statistics import median

from benchmarks.soaking.clients import search
from benchmarks.soaking.service import PASSWORD, Sample, Service
from benchmarks.soaking.site import NEWS_PAGES, record_of
from marshal_crawl import Client

# Each is judged by a summary of the samples, which may grow by a factor and then by a number.
ALLOWED_GROWTH = {
    "memory_mb": (median, 1.1, 0),
    "open_files": (median, 1, 8),
    "threads": (median, 1, 4),
    "processes": (max, 1, 2),
}


def growth(early: Sequence[Sample], late: Sequence[Sample]) -> Iterator[str]:
    for name, (summary, factor, more) in ALLOWED_GROWTH.items():
        before, after = (summary(getattr(each, name) for each in part) for part in (early, late))
        if after > before * factor + more:
            yield f"{name} grew from {before:.0f} to {after:.0f}."


def lost_items(service: Service, items: int) -> Iterator[str]:
    wanted = sorted(tuple(record_of(n).values()) for n in range(1, items + 1))
    with Client(port=service.port) as client:
        stored = [reply["row"] for reply in client.ask(theme="item") if "row" in reply]
    exported = map(json.loads, (service.folder / "out/items.jsonl").read_text().splitlines())
    for place, rows in (("store", stored), ("export", exported)):
        found = sorted((row["title"], row["text"]) for row in rows)
        if found != wanted:
            right = len(set(found) & set(wanted))
            yield f"The {place} has {len(found)} records, with {right} of the {items} items."
            return
    if missed := [n for n in range(1, items + 1) if search(service, n)["total"] != 1]:
        yield f"A search does not find {len(missed)} items exactly once, such as {missed[0]}."


def damage(service: Service) -> Iterator[str]:
    """Once the service has ended."""
    folder = service.folder
    with closing(sqlite3.connect(folder / "marshal.db")) as db:
        if (verdict := db.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
            yield f"The store is damaged: {verdict}"
        # No item ever changes, so a second version is a broken answer that was believed.
        if changed := db.execute("SELECT count(*) FROM record WHERE version > 1").fetchone()[0]:
            yield f"{changed} records have a second version."
    with (folder / "out/pages.csv").open(encoding="utf-8-sig", newline="") as file:
        good = [row for row in csv.DictReader(file) if row["StatusCode"] == "200"]
    if len(good) != NEWS_PAGES:
        yield f"The export has {len(good)} good pages of {NEWS_PAGES}."
    if not (folder / "out/screenshot.jsonl").exists():
        yield "No screenshot was taken."
    outputs = {"items.jsonl", "pages.csv", "screenshot.jsonl"}
    files = [*(folder / "out").iterdir(), *(folder / "tmp").iterdir()]
    if litter := sorted(file.name for file in files if file.name not in outputs):
        yield f"Files were left behind: {', '.join(litter)}."
    log = service.log.read_text()
    if "Traceback" in log:
        yield f"The log has a traceback:\n{log[log.index('Traceback') :][:3000]}"
    if PASSWORD in log:
        yield "The log has the password."
