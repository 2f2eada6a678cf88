"""Run the command, and print as JSON the seconds of the parts that more workers do not share.

They are processor time, ours and that of our PostgreSQL session, which must be on this machine.
It labels as in a large run, where most links are known only by their fingerprints.
"""

import atexit
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import process_time, thread_time
from unittest.mock import patch

from marshal_crawl.cli.main import main
from marshal_crawl.harvest.breadth_first import BreadthFirstOrder
from marshal_crawl.store.db.postgres.database import Postgres

seconds = defaultdict[str, float](float)
running: set[str] = set()
transaction = Postgres.transaction
advance = BreadthFirstOrder.advance
sessions: list[Path] = []


def clock() -> float:
    return thread_time() + sum(int(each.read_text().split()[0]) for each in sessions) / 1e9


@contextmanager
def timed(name: str) -> Iterator[None]:
    if name in running:
        yield
        return
    running.add(name)
    started = clock()
    try:
        yield
    finally:
        seconds[name] += clock() - started
        running.remove(name)


@contextmanager
def timed_transaction(db: Postgres, *, wait: bool = True) -> Iterator[None]:
    if not sessions:
        sessions.append(Path(f"/proc/{db.scalar('SELECT pg_backend_pid()')}/schedstat"))
    with timed("transactions"), transaction(db, wait=wait):
        yield


async def timed_advance(order: BreadthFirstOrder) -> bool:
    with timed("labelling"):
        return await advance(order)


if __name__ == "__main__":
    atexit.register(lambda: print(json.dumps({**seconds, "cpu": process_time()})))
    with (
        patch.object(Postgres, "transaction", timed_transaction),
        patch.object(Postgres, "_commit", timed("commits")(Postgres._commit)),
        patch.object(BreadthFirstOrder, "advance", timed_advance),
        patch("marshal_crawl.harvest.seen_urls._KEPT_AS_TEXT", 1000),
    ):
        main()
