"""Find what would fail a round as things stand, though the crontab itself is sound.

Only `check` asks. A scheduler does not watch these files, and reads them anew in each round.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from marshal_crawl.download.signin.cookie_file import read_cookies
from marshal_crawl.download.signin.signs import read_check
from marshal_crawl.errors import BadInput, MarshalError
from marshal_crawl.extract.ignored import Ignored
from marshal_crawl.model.names import split_list
from marshal_crawl.model.options import Options
from marshal_crawl.model.site import Site
from marshal_crawl.model.tables import Column, Table, Type
from marshal_crawl.model.themes.theme import URL_COLUMN, Theme
from marshal_crawl.schedule.checks import themes_folder
from marshal_crawl.schedule.crontab.parameters import CrontabProblem
from marshal_crawl.schedule.plan import Plan, PlannedStep
from marshal_crawl.schedule.steps.crawl import Crawl
from marshal_crawl.schedule.steps.export import Export
from marshal_crawl.schedule.steps.harvest import HarvestStep
from marshal_crawl.schedule.steps.post import Post
from marshal_crawl.themes.loader import load_theme


def rehearsed(plan: Plan, folder: Path) -> Plan:
    problems = [*plan.problems, *_problems(plan, folder)]
    return replace(plan, problems=sorted(problems, key=lambda problem: problem.line))


def _problems(plan: Plan, folder: Path) -> Iterator[CrontabProblem]:
    for planned in plan.steps:
        try:
            _rehearse(planned, folder)
        except MarshalError as error:
            yield CrontabProblem(planned.line, str(error))


def _rehearse(planned: PlannedStep, folder: Path) -> None:
    step = planned.step
    if isinstance(step, Post):
        step.find_destination(folder)
    elif isinstance(step, HarvestStep):
        # Only a connection that could be read has a site.
        if step.site:
            job = step.job_in(folder)
            Ignored.of(job.description).check()
            _read_sign_in(job.options, (job.url,))
    elif theme := _sound_theme(step.theme, folder):
        if isinstance(step, Crawl):
            _read_sign_in(theme.options, theme.start)
        elif isinstance(step, Export) and (columns := dict(planned.understood).get("columns")):
            names = [*(field.name for field in theme.extraction.fields), URL_COLUMN]
            table = Table(theme.name, tuple(Column(name, Type.TEXT) for name in names))
            table.select(split_list(columns))


def _sound_theme(name: str | None, folder: Path) -> Theme | None:
    with suppress(BadInput):
        return load_theme(themes_folder(folder), name) if name else None
    return None


def _read_sign_in(options: Options, start_urls: tuple[str, ...]) -> None:
    if options.login_check:
        read_check(options.login_check)
    for url in start_urls if options.cookies else ():
        read_cookies(options.cookies, Site(url, options.domains))
