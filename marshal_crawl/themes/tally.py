"""Count what a theme's crawl did, and say how it ended."""

import logging
from collections import Counter
from dataclasses import dataclass
from typing import Any

from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.themes.clues import Clue, ClueResult, ClueState

logger = logging.getLogger(__name__)
_MOST_WARNINGS = 20
_COUNTS = ("pages", "errors", "new", "changed", "gone", "clues")


@dataclass
class ThemeOutcome(Outcome):
    """How a crawl ended.

    `pages` are those that fitted; `errors` the clues that failed or did not fit.
    """

    theme: str = ""
    new: int = 0
    changed: int = 0
    gone: int = 0
    clues: int = 0

    def add(self, counts: Counter[str]) -> None:
        for name in _COUNTS:
            setattr(self, name, getattr(self, name) + counts[name])

    def summary(self) -> str:
        counts = [f"records: {self.new:,} new, {self.changed:,} changed"]
        if self.gone:
            counts[0] += f", {self.gone:,} gone"
        if self.clues:
            counts.append(f"new clues: {self.clues:,}")
        if self.errors:
            counts.append(f"clues that went wrong: {self.errors:,}")
        return self._summary(f"Theme {self.theme}", counts)


class CrawlStats:
    def __init__(self, theme: str) -> None:
        self.outcome = ThemeOutcome(theme=theme)
        # Why the clues of some host were left waiting.
        self.halt: str | None = None
        self._warnings = 0
        self._shortfall: str | None = None
        self._failure: str | None = None

    def leave_out(self, reason: str, count: int, url: str, detail: str) -> None:
        if reason not in self.outcome.skipped:
            logger.warning("%s: %s: %s.", self.outcome.theme, url, detail)
        self.outcome.skipped[reason] += count

    def ended(self, clue: Clue, ending: ClueResult) -> None:
        if ending.state is ClueState.GONE or ending.error is None:
            return
        self.outcome.errors += 1
        message = f"{clue.url}: {(ending.error or '').rstrip('.')}."
        self._warnings += 1
        if self._warnings <= _MOST_WARNINGS:
            logger.warning("%s: %s", self.outcome.theme, message)
        if ending.is_shortfall or clue.is_start:
            self._shortfall = self._shortfall or message
        if clue.is_start or (ending.is_themes_fault and not clue.failures):
            self._failure = self._failure or message

    def report(self, more: Counter[str]) -> dict[str, Any]:
        """Tell the leader all so far, with the counts of the commit under way."""
        outcome = self.outcome
        return {
            "counts": {name: getattr(outcome, name) + more[name] for name in _COUNTS},
            "skipped": dict(outcome.skipped),
            "shortfall": self._shortfall,
            "failure": self._failure,
        }

    def add(self, report: dict[str, Any]) -> None:
        self.outcome.add(Counter(report["counts"]))
        self.outcome.skipped.update(report["skipped"])
        self._shortfall = self._shortfall or report["shortfall"]
        self._failure = self._failure or report["failure"]

    def conclude(self) -> None:
        """Set the state. A few bad pages must not keep a round's later steps from running."""
        outcome = self.outcome
        if not outcome.pages and (self._failure or self.halt):
            outcome.state, outcome.message = State.FAILED, self._failure or self.halt
        elif self.halt:
            outcome.state, outcome.message = State.STOPPED, self.halt
        elif self._shortfall:
            outcome.state, outcome.message = State.INCOMPLETE, self._shortfall
        else:
            outcome.state = State.DONE
