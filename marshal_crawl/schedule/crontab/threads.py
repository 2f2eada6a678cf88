"""Read the threads of a crontab: when each runs, whom it notifies, and its steps."""

import re
from dataclasses import dataclass, field

from marshal_crawl.errors import BadInput
from marshal_crawl.model import option_values
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.names import unknown
from marshal_crawl.schedule.crontab.cron import Cron
from marshal_crawl.schedule.crontab.markup import Element, parse_markup
from marshal_crawl.schedule.crontab.parameters import CrontabProblem, Parameters

FAILED = "failed"
EVENTS = ("new", "changed", "gone", FAILED)
seconds = option_values.number(0, option_values.LARGEST)
# With period 0, a round that fails at once would otherwise spin.
_LEAST_PAUSE_AFTER_FAILURE = 1.0
_idle_seconds = option_values.number(0)


@dataclass(frozen=True)
class Notify:
    # Apprise URLs, which are secrets.
    urls: tuple[str, ...] = field(default=(), repr=False)
    events: frozenset[str] = frozenset(EVENTS)
    line: int = 0


def read_notify(parameters: Parameters) -> Notify:
    urls = parameters.all("notify", _url, secret=True)
    events = frozenset(event for some in parameters.all("notifyOn", _events) for event in some)
    if events and not urls:
        parameters.warn("notifyOn has no effect without <notify>.")
    return Notify(tuple(dict.fromkeys(urls)), events or frozenset(EVENTS), parameters.line)


def _url(text: str) -> str:
    if not re.fullmatch(r"[\w+.-]+://[^\n]*", text.strip()):
        raise ValueError("one Apprise URL, such as mailto://user:password@example.org")
    return text.strip()


def _events(text: str) -> list[str]:
    events = re.findall(r"[^\s,;|\uff0c]+", text.lower())
    if events == ["all"]:
        return list(EVENTS)
    if not events or not set(events) <= set(EVENTS):
        raise ValueError(f"some of {', '.join(EVENTS)}")
    return events


@dataclass(frozen=True)
class Timing:
    auto: bool = True
    start: float = 0
    period: float | None = None
    cron: Cron | None = None

    @property
    def repeats(self) -> bool:
        return self.period is not None or self.cron is not None

    def pause_left(self, since_ms: int, now_ms: int, waited: float, failed: bool) -> float:
        """Return the seconds to the next round of a thread that repeats, and has rested since
        `since_ms`.

        `waited` is from a clock that cannot be set, but stands still while the machine sleeps.
        The pause is over when either clock says so.
        """
        if self.cron:
            return (self.cron.after(since_ms) - now_ms) / 1000
        period = max(self.period or 0, _LEAST_PAUSE_AFTER_FAILURE if failed else 0)
        return period - max(waited, (now_ms - since_ms) / 1000)

    def __str__(self) -> str:
        if self.cron:
            text = f"at {self.cron.text}"
        else:
            text = "once" if self.period is None else f"pause {self.period:,.10g} s"
        return text if self.auto else f"on request, {text}"


def read_timing(parameters: Parameters) -> Timing:
    timing = Timing(
        parameters.get("auto", option_values.boolean, True),
        parameters.get("start", seconds, 0),
        parameters.get("period", seconds),
        parameters.get("cron", Cron),
    )
    if timing.cron and timing.period is not None:
        parameters.error("Give period or cron, not both: each says when the next round comes.")
    return timing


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
    problems: list[CrontabProblem]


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
    problems: list[CrontabProblem] = []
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
            problems.append(
                CrontabProblem(child.line, f"<{child.name[:60]}> is out of place. {advice}")
            )
    if not steps:
        problems.append(
            CrontabProblem(element.line, 'The thread has no step. Add <step name="...">.')
        )
    parameters = Parameters(settings, problems)
    timing = read_timing(parameters)
    wait_onload = parameters.get("waitOnload", option_values.boolean)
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
        name = option_values.expand(element.attributes.get("name", "")).strip()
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
