"""Time contenders in turn, several times over, and check that their results agree."""

from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.support.report import print_table
from benchmarks.support.timing import MARSHAL_CRAWL, measure

# The seconds, and what came of them.
Run = tuple[float, object]


def race(runs: int, contenders: dict[str, Callable[[], Run]]) -> list[float]:
    """Print the times, and return each contender's median."""
    rounds = [[contender() for contender in contenders.values()] for _ in range(runs)]
    if len({result for each in rounds for _, result in each}) > 1:
        raise SystemExit(f"The rows differ among: {', '.join(contenders)}")
    times = [[seconds for seconds, _ in column] for column in zip(*rounds, strict=True)]
    print_table(
        ["Run", "Seconds", "Fastest", "Slowest"],
        ([name, median(t), min(t), max(t)] for name, t in zip(contenders, times, strict=True)),
    )
    return [median(each) for each in times]


def harvest(connection: str, folder: Path, store: str | None, *arguments: str) -> float:
    command = [*MARSHAL_CRAWL, "harvest", connection, *arguments]
    return measure(command, folder, {"MARSHAL_STORE": store or "marshal.db"}).seconds
