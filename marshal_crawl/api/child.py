"""The process behind `marshal_crawl.rows`: a request in; the run's id, then its outcome out."""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from marshal_crawl.errors import MarshalError
from marshal_crawl.harvest.harvest import Harvest
from marshal_crawl.logs import show_messages
from marshal_crawl.model.job import read_job
from marshal_crawl.model.outcome import Outcome
from marshal_crawl.model.tables import Row, table_named
from marshal_crawl.runner import Runner, cancel_at_end_of_input, run
from marshal_crawl.store.db.connect import open_store


def main() -> None:
    show_messages(quiet=True)
    request = json.loads(sys.stdin.buffer.readline())
    try:
        outcome = run(lambda runner: _harvest(runner, request))
        outcome.raise_if_failed()
        _report(has_output=True, state=outcome.state, message=outcome.summary())
    except MarshalError as error:
        _report(has_output=False, message=str(error))


async def _harvest(runner: Runner, request: dict[str, Any]) -> Outcome:
    job = read_job(table_named(request["table"]), request["arguments"])
    with open_store(request["store"]) as db:
        harvest = Harvest(job, db, runner.network)
        has_reported = False

        async def report_run(_rows: Iterable[Row]) -> None:
            nonlocal has_reported
            if not has_reported:
                has_reported = True
                _report(run=harvest.outcome.run_id)

        cancel_at_end_of_input()
        return await runner.harvest(harvest, report_run)


def _report(**report: object) -> None:
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(report).encode() + b"\n")
