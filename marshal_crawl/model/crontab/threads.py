"""The threads of a crontab. What a step's values mean is left to the step."""

from dataclasses import dataclass

from marshal_crawl.errors import BadInput
from marshal_crawl.model import values
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.crontab.markup import Element, parse_markup
from marshal_crawl.model.crontab.notify import Notify, read_notify
from marshal_crawl.model.crontab.parameters import Parameters
from marshal_crawl.model.crontab.problems import Problem
from marshal_crawl.model.crontab.timing import Timing, read_timing
from marshal_crawl.model.names import unknown

_idle_seconds = values.number(0)


@dataclass(frozen=True)
class Thread:
    name: str
    line: int
    timing: Timing
    wait_onload: bool | None
    # The shortest and the longest pause after a page.
    idle: tuple[float, float] | None
    notify: Notify
    understood: list[Pair]
    steps: list[Element]
    problems: list[Problem]


def read_threads(data: bytes) -> list[Thread]:
    """Raises for what spoils the whole file. What spoils one thread is among its problems."""
    root = parse_markup(data)
    if root.name != "crontab":
        raise BadInput(f"line {root.line}: The outermost element must be <crontab>.")
    threads: dict[str, Thread] = {}
    for element in root.children:
        if element.name != "thread":
            raise BadInput(f"line {element.line}: {unknown('element', element.name, ['thread'])}")
        thread = read_thread(element)
        earlier = threads.setdefault(thread.name.casefold(), thread)
        if earlier is not thread:
            raise BadInput(
                f"line {thread.line}: The thread of line {earlier.line} has the same name. "
                "Rename one."
            )
    if not threads:
        raise BadInput(f'line {root.line}: There is no thread. Add <thread name="...">.')
    return list(threads.values())


def read_thread(element: Element) -> Thread:
    name = _name_of(element)
    problems: list[Problem] = []
    settings = Element("parameter", element.line)
    settings.attributes = dict(element.attributes)
    steps = []
    for child in element.children:
        if child.name == "step":
            steps.append(child)
        elif child.name == "parameter":
            settings.line = child.line
            settings.attributes |= child.attributes
            settings.children += child.children
            settings.pieces += child.pieces
        else:
            advice = 'A thread holds <parameter> and <step name="...">: put it in one of them.'
            problems.append(Problem(child.line, f"<{child.name[:60]}> is out of place. {advice}"))
    if not steps:
        problems.append(Problem(element.line, 'The thread has no step. Add <step name="...">.'))
    parameters = Parameters(settings, problems)
    timing = read_timing(parameters)
    wait_onload = parameters.get("waitOnload", values.boolean)
    idle = _read_idle(parameters)
    notify = read_notify(parameters)
    parameters.refuse_the_rest()
    return Thread(
        name,
        element.line,
        timing,
        wait_onload,
        idle,
        notify,
        parameters.understood,
        steps,
        problems,
    )


def _name_of(element: Element) -> str:
    try:
        name = values.expand(element.attributes.get("name", "")).strip()
    except BadInput as error:
        raise BadInput(f"line {element.line}: {error}") from None
    if not name:
        raise BadInput(f'line {element.line}: The thread has no name. Write <thread name="...">.')
    return name


def _read_idle(parameters: Parameters) -> tuple[float, float] | None:
    least = parameters.get("minIdle", _idle_seconds)
    most = parameters.get("maxIdle", _idle_seconds)
    if most is None:
        return None if least is None else (least, least)
    if least is not None and least > most:
        parameters.error("maxIdle is less than minIdle. Swap them.")
    return least or 0, most
