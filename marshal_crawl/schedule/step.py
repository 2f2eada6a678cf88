"""Define a step. A package adds one under the entry point group `marshal_crawl.steps`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, ClassVar

from marshal_crawl.errors import BadInput
from marshal_crawl.model.names import fold, unknown
from marshal_crawl.schedule.crontab.parameters import Parameters

if TYPE_CHECKING:
    from marshal_crawl.schedule.round import Round

GROUP = "marshal_crawl.steps"


@dataclass(frozen=True)
class Report:
    message: str
    # False lets the round go on, and end as incomplete.
    complete: bool = True
    run_id: int | None = None


class Step(ABC):
    """One object serves many rounds."""

    # Whether a round that was killed in this step may run it again.
    repeatable: ClassVar[bool] = True
    # The theme that it works on, if any. Its file must exist.
    theme: str | None = None
    # For `notify`: whether it crawls that theme, and the site that it harvests.
    crawls: ClassVar[bool] = False
    site: str | None = None
    # Whether another machine may run it: it touches no file, and holds no literal secret.
    can_travel = False

    @abstractmethod
    def __init__(self, parameters: Parameters) -> None:
        """Read every parameter, and do nothing else: `check` calls this too."""

    @abstractmethod
    async def run(self, round: "Round") -> Report:
        """Do the step.

        Raising ends the round as failed. The loop is shared: block in `round.in_thread`.
        """


@cache
def _installed() -> dict[str, EntryPoint]:
    return {fold(entry.name): entry for entry in entry_points(group=GROUP)}


def step_named(name: str) -> tuple[str, type[Step]]:
    """Return a step's proper spelling and its class."""
    if not _installed():
        raise BadInput("No step is installed. In the project's folder, run: pip install -e .")
    if not (entry := _installed().get(fold(name))):
        raise unknown("step", name, sorted(each.name for each in _installed().values()))
    try:
        return entry.name, entry.load()
    except Exception as error:
        raise BadInput(f"The step {entry.name} cannot be loaded: {error!r}.") from error
