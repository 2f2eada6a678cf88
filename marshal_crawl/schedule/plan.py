"""Make a thread's steps, so that it is ready to run."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from marshal_crawl.errors import BadInput, MarshalError
from marshal_crawl.model import option_values
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.limits import limits
from marshal_crawl.model.names import unknown
from marshal_crawl.schedule.crontab.markup import Element
from marshal_crawl.schedule.crontab.parameters import CrontabProblem, Parameters, errors_among
from marshal_crawl.schedule.crontab.threads import Thread, read_threads
from marshal_crawl.schedule.notify.services import target_problems
from marshal_crawl.schedule.step import Step, step_named

NAME = "crontab.xml"


@dataclass(frozen=True)
class PlannedStep:
    name: str
    line: int
    understood: list[Pair]
    step: Step

    @property
    def title(self) -> str:
        return f"{self.name} {self.step.theme or ''}".strip()


@dataclass(frozen=True)
class Plan:
    thread: Thread
    steps: list[PlannedStep]
    problems: list[CrontabProblem]

    @property
    def name(self) -> str:
        return self.thread.name

    @property
    def is_sound(self) -> bool:
        return not errors_among(self.problems)

    @property
    def themes(self) -> list[str]:
        return list(dict.fromkeys(each.step.theme for each in self.steps if each.step.theme))

    @property
    def digest(self) -> str:
        described = repr([(step.name, step.understood) for step in self.steps])
        return hashlib.sha256(described.encode()).hexdigest()[:32]


def find_crontab(given: str | None) -> Path:
    if given:
        path = Path(given).expanduser()
        return path / NAME if path.is_dir() else path
    folders = (Path(), Path.home() / ".datascraper")
    for folder in folders:
        for path in sorted(folder.glob("*.[xX][mM][lL]"), reverse=True):
            if path.name.lower() == NAME:
                return path
    raise BadInput(f"There is no {NAME} here or in {folders[1]}. Write one, or name its path.")


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limits().crontab_bytes + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error


def read_plans(path: Path, data: bytes) -> list[Plan]:
    try:
        return [plan_of(thread) for thread in read_threads(data)]
    except BadInput as error:
        raise BadInput(f"{path}, {error}") from None


def plan_named(plans: list[Plan], name: str) -> Plan:
    for plan in plans:
        if plan.name.casefold() == name.strip().casefold():
            return plan
    raise unknown("thread", name, (plan.name for plan in plans))


def plan_of(thread: Thread) -> Plan:
    problems = [*thread.problems, *target_problems(thread.notify)]
    steps = []
    for element in thread.steps:
        try:
            steps.append(_step(element, problems))
        except MarshalError as error:
            problems.append(CrontabProblem(element.line, str(error)))
    return Plan(thread, steps, problems)


def _step(element: Element, problems: list[CrontabProblem]) -> PlannedStep:
    if "name" not in element.attributes:
        raise BadInput('The step has no name. Write <step name="...">.')
    name, kind = step_named(option_values.expand(element.attributes["name"]))
    parameters = Parameters(element, problems)
    try:
        step = kind(parameters)
    except MarshalError:
        raise
    except Exception as error:
        # Another package's bug must not end a scheduler that meets it in an edit.
        raise BadInput(f"The step {name} failed on an unexpected {error!r}.") from error
    parameters.refuse_the_rest()
    return PlannedStep(name, element.line, parameters.understood, step)
