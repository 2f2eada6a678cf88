"""What a second and a third harvest of a site cost: in transfer, in disk and in time."""

import os
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.support.generated import ASSETS, GeneratedSite
from benchmarks.support.nginx import Nginx, nginx
from benchmarks.support.report import at_most, print_table
from benchmarks.support.timing import MARSHAL_CRAWL, measure, scratch

PAGES = 10_000


class Round(NamedTuple):
    seconds: float
    body_bytes: int
    store_bytes: int
    changes: int


def write_with_token(source: Path, target: Path, number: int) -> None:
    """Each page gets a token of its own, and a new time, which nginx makes its ETag from."""
    modified = time.time() - 1000 + number
    for page in source.rglob("*.html"):
        field = f'<input type="hidden" name="csrf" value="{os.urandom(16).hex()}">'.encode()
        file = target / page.relative_to(source)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(page.read_bytes().replace(b"<body>", b"<body>" + field))
        os.utime(file, (modified, modified))
    for name in ASSETS:
        shutil.copy(source / name, target)


def harvest(server: Nginx, store: Path) -> Round:
    env = {"MARSHAL_STORE": str(store)}
    connection = f"{server.url};max_connections_per_host=16"
    seconds = measure([*MARSHAL_CRAWL, "harvest", connection], env=env).seconds
    changes = measure([*MARSHAL_CRAWL, "changes", "--site", server.url], env=env).output
    size = sum(file.stat().st_size for file in store.parent.glob(f"{store.name}*"))
    return Round(seconds, server.take_traffic().body_bytes, size, changes.count("\n"))


def main() -> None:
    source = GeneratedSite(PAGES).folder()
    with scratch() as folder:
        site, store = folder / "site", folder / "marshal.db"
        write_with_token(source, site, 1)
        # With an empty robots.txt, every byte of a body is a page's.
        (site / "robots.txt").touch()
        with nginx(site) as server:
            first, same = harvest(server, store), harvest(server, store)
            write_with_token(source, site, 2)
            token = harvest(server, store)
    rounds = {"First harvest": first, "Unchanged": same, "A new token on every page": token}
    print_table(
        [f"{PAGES:,} pages", "Seconds", "Body bytes", "Store, MB", "Changes"],
        [
            (name, each.seconds, each.body_bytes, each.store_bytes / 1e6, each.changes)
            for name, each in rounds.items()
        ],
    )

    def growth(before: Round, after: Round) -> float:
        return 100 * (after.store_bytes / before.store_bytes - 1)

    at_most("An unchanged recrawl, body bytes", same.body_bytes, 0)
    at_most("An unchanged recrawl, growth of the store in %", growth(first, same), 3)
    at_most(
        "An unchanged recrawl, times the first harvest's time", same.seconds / first.seconds, 0.5
    )
    at_most("A recrawl with new tokens, growth of the store in %", growth(same, token), 10)
