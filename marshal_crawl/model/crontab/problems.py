"""What is wrong with a crontab, kept so that all of it can be told at once."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    line: int
    text: str
    # A warning stops nothing.
    is_error: bool = True

    def __str__(self) -> str:
        return f"line {self.line}: {'' if self.is_error else 'warning: '}{self.text}"


def errors_among(problems: list[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.is_error]
