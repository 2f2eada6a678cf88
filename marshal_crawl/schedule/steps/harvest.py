"""Define the step `harvest`."""

import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from marshal_crawl.errors import BadInput
from marshal_crawl.export.outputs import check_target, open_output
from marshal_crawl.harvest.harvest import Harvest
from marshal_crawl.model import option_values
from marshal_crawl.model.accounts import MASK, with_cookies_in
from marshal_crawl.model.connection import Pair, split_connection
from marshal_crawl.model.job import Job, read_job
from marshal_crawl.model.limits import limits
from marshal_crawl.model.names import fold
from marshal_crawl.model.options import SPECS
from marshal_crawl.model.outcome import State
from marshal_crawl.model.tables import PAGE
from marshal_crawl.model.url_secrets import with_plain_variables
from marshal_crawl.model.urls import parse_typed
from marshal_crawl.schedule.crontab.parameters import Parameters
from marshal_crawl.schedule.round import Round
from marshal_crawl.schedule.step import Report, Step
from marshal_crawl.workers.assignment import can_travel

_SECRETS = {fold(spec.name) for spec in SPECS.values() if spec.secret}


class HarvestStep(Step):
    def __init__(self, parameters: Parameters) -> None:
        given = parameters.take("connection", "url")
        more = [(name, parameters.get(name, option_values.line)) for name in ("tables", "columns")]
        self._to = parameters.get("to", check_target, aliases=["output"])
        if len(given) != 1:
            raise BadInput("Give one <connection>: the start URL and its options.")
        try:
            pairs = _expanded(given[0].text)
            self._job = read_job(PAGE, [*pairs, *((name, text) for name, text in more if text)])
        except BadInput as error:
            parameters.error(f"connection: {error}", given[0].line)
        else:
            parameters.understood.insert(0, ("connection", _shown(given[0].text)))
            self.site = self._job.site.name
            self.can_travel = not self._to and can_travel(self._job.options)

    def job_in(self, folder: Path) -> Job:
        return replace(self._job, options=with_cookies_in(folder, self._job.options))

    async def run(self, round: Round) -> Report:
        job, idle = self.job_in(round.folder), round.thread.idle
        if idle:
            options = job.options
            paced = replace(options, max_concurrent_connections=1, delay=options.delay or 0)
            job = replace(job, options=paced)
        with open_output(round.path(self._to), job.columns) if self._to else nullcontext() as out:
            harvest = Harvest(job, round.db, round.runner.network)
            waits = job.options.timeout + (job.options.delay or 0) / 1000 + limits().wait_seconds
            harvest.pace.idle = idle
            round.harvests.append(harvest.outcome)
            round.watchdog.watch(lambda: _progress(harvest), waits + max(idle or [0]))
            outcome = await round.runner.harvest_into(harvest, out)
        outcome.raise_if_failed()
        return Report(outcome.summary(), outcome.state is State.DONE, outcome.run_id)


def _progress(harvest: Harvest) -> object:
    is_waiting_for_its_twin = harvest.outcome.run_id is None
    if is_waiting_for_its_twin:
        return time.monotonic()
    return harvest.session.attempts, harvest.progress


def _expanded(text: str) -> list[Pair]:
    """Split first, so that a password from the environment may hold a semicolon."""
    (_, start), *options = split_connection(text)
    expanded = [
        (name, v if fold(name) in _SECRETS else option_values.expand(v)) for name, v in options
    ]
    # Its secrets stay out of the URL, but a variable that is not set is a mistake all the same.
    option_values.expand(start)
    return [("url", start), *expanded]


def _shown(text: str) -> str:
    (_, start), *options = split_connection(text)
    url = start if option_values.names_a_variable(start) and "@" not in start else None
    url = url or parse_typed(with_plain_variables(start)).url
    return ";".join(
        [url, *(f"{name}={MASK if fold(name) in _SECRETS else v}" for name, v in options)]
    )
