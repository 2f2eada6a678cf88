"""Filling a crew's seats: from the cluster where there is one, and else with child processes."""

import logging
import subprocess
from dataclasses import asdict
from time import monotonic
from typing import TYPE_CHECKING

from marshal_crawl.children import start_child
from marshal_crawl.crew.order import Order
from marshal_crawl.model.limits import limits
from marshal_crawl.store import workers
from marshal_crawl.store.database import Database

if TYPE_CHECKING:
    from marshal_crawl.crew.jobs import Jobs

logger = logging.getLogger(__name__)
# The least time between two calls, so that a helper which cannot work costs little.
_CALL_SECONDS = 30


class Recruiter:
    def __init__(self, db: Database, order: Order) -> None:
        self._db = db
        self._order = order
        self._children: list[subprocess.Popen[bytes]] = []
        self._jobs: Jobs | None = None
        self._call_at = 0.0
        self._stand_in_at: float | None = None

    def fill_seats(self) -> None:
        """Call it often. It seldom acts."""
        now = monotonic()
        if self._stand_in_at is not None and now > self._stand_in_at:
            self._stand_in_at = None
            self._start_children()
        elif now > self._call_at:
            self._call_at = now + _CALL_SECONDS
            if self._vacancies() and not self._call_cluster():
                self._start_children()

    def dismiss(self) -> None:
        """The store has all that they did, and refuses the rest."""
        for child in self._children:
            child.kill()
        for child in self._children:
            child.communicate()
        if self._jobs:
            self._jobs.close()

    def _vacancies(self) -> int:
        seats = range(1, self._order.size)
        return sum(not workers.is_taken(self._db, self._order.work, seat) for seat in seats)

    def _call_cluster(self) -> bool:
        if not self._db.is_networked or not workers.count_standing_by(self._db):
            return False
        if not self._order.can_travel:
            logger.info(
                "The workers of %s stay on this machine, since it has a file of its own or a "
                "secret that is not written as ${NAME}.",
                self._order.title,
            )
            return False
        from marshal_crawl.crew.jobs import HELP, Jobs

        self._jobs = self._jobs or Jobs(self._db)
        self._jobs.withdraw()
        self._jobs.offer(HELP, asdict(self._order), self._vacancies())
        self._stand_in_at = monotonic() + limits().answer_seconds
        return True

    def _start_children(self) -> None:
        if self._jobs:
            self._jobs.withdraw()
        request = {"store": self._db.location, "order": asdict(self._order)}
        self._children = [child for child in self._children if child.poll() is None]
        try:
            for _ in range(self._vacancies()):
                child = start_child("marshal_crawl.cluster.child", request, subprocess.DEVNULL)
                self._children.append(child)
        except OSError as error:
            logger.warning("Cannot start another worker: %s.", error.strerror)
