"""Say how a run ended: its state, its exit status and its summary."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path

from marshal_crawl.errors import Interrupted, MarshalError, RunFailed
from marshal_crawl.model.page import Skip


class State(StrEnum):
    RUNNING = auto()
    DONE = auto()
    INCOMPLETE = auto()
    STOPPED = auto()  # early, at a limit; it gives the rows so far, and replaces no file
    INTERRUPTED = auto()  # by the operator or by trouble on this machine
    FAILED = auto()
    HELD = auto()  # it looks like the site's bad day, and nothing of it is in force
    ABANDONED = auto()


RESUMABLE = (State.RUNNING, State.STOPPED, State.INTERRUPTED)


@dataclass
class Outcome:
    state: State = State.RUNNING
    message: str | None = None
    error: MarshalError | None = None
    run_id: int | None = None
    pages: int = 0
    errors: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    # Hints for the summary, each under its subject so that it is given once.
    advice: dict[str, str] = field(default_factory=dict)

    @property
    def has_output(self) -> bool:
        return self.state in (State.DONE, State.INCOMPLETE, State.STOPPED)

    def may_write(self, path: Path | None) -> bool:
        """Tell whether the rows may become this file or folder. Part of a run replaces none."""
        if self.state is State.STOPPED and path:
            return not (path / "manifest.csv" if path.is_dir() else path).is_file()
        return self.has_output

    @property
    def exit_status(self) -> int:
        if self.has_output:
            return 0 if self.state is State.DONE else 3
        return self._failure().exit_status

    def fail(self, error: MarshalError) -> None:
        """End on trouble that is not the site's, so that the run can be resumed."""
        self.state, self.message, self.error = State.INTERRUPTED, str(error), error

    def raise_if_failed(self) -> None:
        if not self.has_output:
            raise self._failure()

    def summary(self) -> str:
        errors = [f"{self.errors:,} with an Error"] if self.errors else []
        return self._summary(f"Run {self.run_id}", errors)

    def _summary(self, subject: str, counts: list[str]) -> str:
        parts = [count_of(self.pages, "page"), *counts]
        left_out = self.skipped.copy()
        if followed := left_out.pop(Skip.LINKS_ONLY, 0):
            parts.append(f"{followed:,} more read for links")
        if left_out:
            reasons = ", ".join(f"{name} {count:,}" for name, count in left_out.most_common())
            parts.append(f"left out: {reasons}")
        text = f"{subject} {self.state}: {'; '.join(parts)}."
        return " ".join(filter(None, [text, self.message, *self.advice.values()]))

    def _failure(self) -> MarshalError:
        if self.error:
            return self.error
        if self.state is State.INTERRUPTED:
            return Interrupted("Interrupted. The same command carries on from here.")
        return RunFailed(self.message or "The run failed.")


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def counted(changes: Counter[str]) -> str:
    counts = ", ".join(f"{changes[kind]:,} {kind}" for kind in ("new", "changed", "gone"))
    return counts + ", and a change in the template" * bool(changes["template"])
