"""What a second and a third harvest of a site cost: in transfer, in disk and in time."""

import hashlib
import os
import resource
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
    cpu_seconds: float
    body_bytes: int
    store_bytes: int
    changes: int


def write_site(source: Path, target: Path, number: int, newest_post: int, token: str) -> None:
    """Give each page a sidebar, a token of its own, and a new time, from which comes its ETag."""
    posts = range(newest_post, newest_post - 5, -1)
    items = "".join(f'<li><a href="https://blog.invalid/{n}">Post {n}</a></li>' for n in posts)
    sidebar = f"<aside><h2>Recent posts</h2><ul>{items}</ul></aside></body>".encode()
    modified = time.time() - 1000 + number
    for page in source.rglob("*.html"):
        value = hashlib.sha256(f"{token} {page}".encode()).hexdigest()[:32]
        field = f'<body><input type="hidden" name="csrf" value="{value}">'.encode()
        file = target / page.relative_to(source)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(page.read_bytes().replace(b"<body>", field).replace(b"</body>", sidebar))
        os.utime(file, (modified, modified))
    for name in ASSETS:
        shutil.copy(source / name, target)


def cpu_of_children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def harvest(server: Nginx, store: Path) -> Round:
    env = {"MARSHAL_STORE": str(store)}
    connection = f"{server.url};max_connections_per_host=16"
    before = cpu_of_children()
    seconds = measure([*MARSHAL_CRAWL, "harvest", connection], env=env).seconds
    cpu = cpu_of_children() - before
    changes = measure([*MARSHAL_CRAWL, "changes", "--site", server.url], env=env).output
    size = sum(file.stat().st_size for file in store.parent.glob(f"{store.name}*"))
    return Round(seconds, cpu, server.take_traffic().body_bytes, size, changes.count("\n"))


def main() -> None:
    source = GeneratedSite(PAGES).folder()
    with scratch() as folder:
        site, store = folder / "site", folder / "marshal.db"
        write_site(source, site, 1, 5, "first")
        # With an empty robots.txt, every byte of a body is a page's.
        (site / "robots.txt").touch()
        with nginx(site) as server:
            first, same = harvest(server, store), harvest(server, store)
            write_site(source, site, 2, 5, "second")
            token = harvest(server, store)
            write_site(source, site, 3, 6, "second")
            sidebar = harvest(server, store)
            write_site(source, site, 4, 7, "third")
            both = harvest(server, store)
    rounds = {
        "First harvest": first,
        "Unchanged": same,
        "A new token on every page": token,
        "A new sidebar on every page": sidebar,
        "A new sidebar and a new token": both,
    }
    print_table(
        [f"{PAGES:,} pages", "Seconds", "CPU seconds", "Body bytes", "Store, MB", "Changes"],
        [
            (
                name,
                each.seconds,
                each.cpu_seconds,
                each.body_bytes,
                each.store_bytes / 1e6,
                each.changes,
            )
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
    at_most("A new sidebar, lines of `changes`", max(sidebar.changes, both.changes), 1)
    for name, each in (("A new sidebar", sidebar), ("With new tokens too", both)):
        at_most(f"{name}, times the first harvest's CPU", each.cpu_seconds / first.cpu_seconds, 2)
