"""Give a step what it works with, and end one that has stopped making progress."""

import asyncio
import os
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from marshal_crawl.errors import RunFailed
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.outcome import Outcome
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.schedule.crontab.threads import Thread
from marshal_crawl.store.db.connect import in_thread
from marshal_crawl.store.db.database import Database

if TYPE_CHECKING:
    from marshal_crawl.runner import Runner

T = TypeVar("T")
_LOOK_SECONDS = 0.5


class Watchdog:
    """Ends a step that shows no progress within the limit."""

    def __init__(self) -> None:
        self.watch(lambda: None)

    def ask(self, seconds_without_progress: Callable[[], float]) -> None:
        self._stalled = seconds_without_progress

    def watch(self, progress: Callable[[], object], waits: float = 0) -> None:
        """Watch for progress.

        `progress` gives another value after any progress; `waits` seconds do not count.
        """
        seen, since = progress(), time.monotonic()

        def stalled() -> float:
            nonlocal seen, since
            if (latest := progress()) != seen:
                seen, since = latest, time.monotonic()
            return time.monotonic() - since - waits

        self.ask(stalled)

    async def guard(self, work: Coroutine[Any, Any, T]) -> T:
        """Run the work, and end it if it stalls.

        However it ends, the work has stopped by then, so no later round overlaps it.
        """
        self.watch(lambda: None)
        task = asyncio.create_task(work)
        try:
            while not (await asyncio.wait([task], timeout=_LOOK_SECONDS))[0]:
                if self._stalled() > limits().stalled_round_seconds:
                    raise RunFailed(
                        f"{limit_exceeded('stalled_round_seconds', 'It made no progress')}."
                    )
            if task.cancelled():
                raise RunFailed("It was cancelled from within.")
            return task.result()
        finally:
            if not task.done():
                task.cancel()
                await asyncio.gather(task, return_exceptions=True)


@dataclass(frozen=True)
class StepEnvironment:
    """What all rounds of a crontab share."""

    runner: "Runner"
    db: Database
    # For what outlives a round, whose own connection may close with it.
    lasting_db: Database
    # The crontab's folder.
    folder: Path


@dataclass(frozen=True)
class Round(StepEnvironment):
    id: int
    thread: Thread
    # The last good version of each theme that a step names, as the round began.
    themes: dict[str, Theme]
    watchdog: Watchdog = field(default_factory=Watchdog)
    # A step adds its harvest's outcome, so that the round names the run while it lasts or fails.
    harvests: list[Outcome] = field(default_factory=list)

    def path(self, text: str) -> str:
        """Return a path from the crontab: beside it, with {date} and {run} filled in."""
        if text == "-":
            return text
        text = text.replace("{date}", date.today().isoformat()).replace("{run}", str(self.id))
        # The slash at the end is what marks a folder.
        end = "/" if text.endswith(("/", os.sep)) else ""
        return f"{self.folder / Path(text).expanduser()}{end}"

    async def in_thread(self, work: Callable[[Database], T]) -> T:
        """Run blocking work, with a connection of its own, while the other threads go on."""
        return await in_thread(self.db, work)
