"""`marshal_crawl.rows`.

The crawl runs in a child process: Twisted's reactor starts only once in a process, and never
inside a running event loop. The rows come from the store, so a slow reader holds nothing up.
"""

import json
import subprocess
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from marshal_crawl.children import start_child
from marshal_crawl.errors import IncompleteWarning, RunFailed
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.job import Job, read_job
from marshal_crawl.model.options import repeats
from marshal_crawl.model.outcome import State
from marshal_crawl.model.tables import Row, table_named
from marshal_crawl.store.db.connect import Location, locate_store, open_store
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.documents import run_selection
from marshal_crawl.store.pages.rows import START, read_pages
from marshal_crawl.store.pages.selection import Selection

_POLL_SECONDS = 0.05
_STOP_SECONDS = 10


def rows(
    table: str,
    connection: str,
    columns: Iterable[str] | str | None = None,
    *,
    store: Location = None,
    **options: object,
) -> Iterator[Row]:
    """Harvest a site, and give the rows of one table as they are stored.

    Options may also be keywords. A failed run raises `RunFailed`; an incomplete one warns with
    `IncompleteWarning`. Dropping the iterator stops the harvest, which the same call resumes.
    """
    arguments = as_pairs({"connection": connection, **options, "columns": columns})
    job = read_job(table_named(table), arguments)
    location = locate_store(store)
    return _harvest(job, arguments, location)


def as_pairs(options: dict[str, object]) -> list[Pair]:
    pairs: list[Pair] = []
    for name, value in options.items():
        if isinstance(value, Mapping):
            pairs += [(name, f"{key}: {text}") for key, text in value.items()]
        elif isinstance(value, Iterable) and not isinstance(value, str):
            texts = [str(each) for each in value]
            pairs += [(name, each) for each in (texts if repeats(name) else [",".join(texts)])]
        elif value is not None:
            pairs.append((name, str(value)))
    return pairs


def _harvest(job: Job, arguments: list[Pair], location: str) -> Iterator[Row]:
    request = {"table": job.table.name, "arguments": arguments, "store": location}
    with open_store(location) as db, _child(request) as child:
        assert child.stdout
        report = json.loads(child.stdout.readline() or "{}")
        if "run" in report:
            yield from _follow(db, run_selection(db, job, report["run"]), child)
            report = json.loads(child.stdout.readline() or "{}")
    if not report.get("has_output"):
        raise RunFailed(report.get("message") or "The harvest's process ended unexpectedly.")
    if report["state"] != State.DONE:
        warnings.warn(report["message"], IncompleteWarning, stacklevel=2)


def _follow(db: Database, selection: Selection, child: subprocess.Popen[bytes]) -> Iterator[Row]:
    after = START
    while True:
        with suppress(subprocess.TimeoutExpired):
            child.wait(_POLL_SECONDS)
        has_ended = child.returncode is not None
        for after, page in read_pages(db, selection, after):  # noqa: B007, B020
            yield from page
        if has_ended:
            return


@contextmanager
def _child(request: object) -> Iterator[subprocess.Popen[bytes]]:
    with start_child("marshal_crawl.api.child", request, subprocess.PIPE) as child:
        assert child.stdin
        try:
            yield child
        finally:
            # The end of its input tells the child to stop, also when we are killed.
            child.stdin.close()
            try:
                child.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()
