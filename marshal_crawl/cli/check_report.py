"""Print what `check` finds."""

from pathlib import Path

from marshal_crawl.cli.terminal import printable
from marshal_crawl.model.connection import Pair
from marshal_crawl.schedule.crontab.parameters import CrontabProblem, errors_among
from marshal_crawl.schedule.plan import Plan


def print_plans(plans: list[Plan]) -> None:
    for plan in plans:
        print(f"Thread {printable(plan.name)} ({plan.thread.timing})")
        _print_values(plan.thread.understood, "  ")
        for number, step in enumerate(plan.steps, 1):
            print(f"  {number}. {step.name}")
            _print_values(step.understood, "     ")
        print()


def print_problems(path: Path, problems: list[CrontabProblem]) -> None:
    for problem in problems:
        print(printable(f"{path}, {problem}"))
    errors = len(errors_among(problems))
    counts = f"Errors: {errors}. Warnings: {len(problems) - errors}."
    print(counts if problems else "No problems.")


def _print_values(pairs: list[Pair], indent: str) -> None:
    for name, value in pairs:
        print(f"{indent}{name} = {printable(value)}")
