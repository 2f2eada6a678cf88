"""What a step is given to work with."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from marshal_crawl.model.crontab.threads import Thread
from marshal_crawl.model.theme import Theme
from marshal_crawl.schedule.watchdog import Watchdog
from marshal_crawl.store.database import Database
from marshal_crawl.store.opening import in_thread

if TYPE_CHECKING:
    from marshal_crawl.runner import Runner

T = TypeVar("T")


@dataclass(frozen=True)
class Workplace:
    """What all rounds of a crontab share."""

    runner: "Runner"
    db: Database
    # For what outlives a round, whose own connection may close with it.
    lasting_db: Database
    # The crontab's folder.
    folder: Path


@dataclass(frozen=True)
class Round(Workplace):
    id: int
    thread: Thread
    # The last good version of each theme that a step names, as the round began.
    themes: dict[str, Theme]
    watchdog: Watchdog = field(default_factory=Watchdog)

    def path(self, text: str) -> str:
        """A path from the crontab: beside it, with {date} and {run} filled in."""
        if text == "-":
            return text
        text = text.replace("{date}", date.today().isoformat()).replace("{run}", str(self.id))
        # The slash at the end is what marks a folder.
        end = "/" if text.endswith(("/", os.sep)) else ""
        return f"{self.folder / Path(text).expanduser()}{end}"

    async def in_thread(self, work: Callable[[Database], T]) -> T:
        """Blocking work, with a connection of its own, while the other threads go on."""
        return await in_thread(self.db, work)
