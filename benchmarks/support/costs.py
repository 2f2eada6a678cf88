"""The command, with the seconds of the parts that more workers do not share, as JSON.

It labels as in a large run, where most links are no longer in memory.
"""

import atexit
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter, process_time
from typing import Any
from unittest.mock import patch

from marshal_crawl.cli.main import main
from marshal_crawl.harvest.breadth_first import BreadthFirstOrder
from marshal_crawl.harvest.recent_set import RecentSet
from marshal_crawl.store.db.postgres.database import Postgres

seconds = defaultdict[str, float](float)
running: set[str] = set()
transaction = Postgres.transaction


@contextmanager
def timed(name: str) -> Iterator[None]:
    if name in running:
        yield
        return
    running.add(name)
    started = perf_counter()
    try:
        yield
    finally:
        seconds[name] += perf_counter() - started
        running.remove(name)


@contextmanager
def timed_transaction(db: Postgres) -> Iterator[None]:
    with timed("lock"), transaction(db):
        yield


def forgetful(capacity: int) -> Any:
    return RecentSet(capacity // 100)


if __name__ == "__main__":
    atexit.register(lambda: print(json.dumps({**seconds, "cpu": process_time()})))
    with (
        patch.object(Postgres, "transaction", timed_transaction),
        patch.object(BreadthFirstOrder, "advance", timed("labelling")(BreadthFirstOrder.advance)),
        patch("marshal_crawl.harvest.breadth_first.RecentSet", {str: forgetful}),
    ):
        main()
