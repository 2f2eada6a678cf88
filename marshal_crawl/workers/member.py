"""Represent one process among a run's workers."""

from time import monotonic

from marshal_crawl.errors import MarshalError
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.workers import workers

# How often a worker with nothing to do looks for work.
POLL_SECONDS = 0.02
_MOST_CLAIMED = 200
_CLAIM_SECONDS = 0.15
_LONGEST_LOOK = 0.5


class ClaimLost(MarshalError):
    """The others have given this worker up, and its work is theirs."""


class Member:
    def __init__(self, db: Database, worker_id: int, leader_id: int) -> None:
        self.id = worker_id
        self.leader_id = leader_id
        self._db = db
        self._pages_a_second = 0.0
        self._stored_at = monotonic()

    def confirm(self, pages: int = 0, report: object = None) -> None:
        """Record a heartbeat.

        Every transaction that stores results calls this, so that late ones are refused.
        """
        if not workers.beat(self._db, self.id, pages, report) and self.id != self.leader_id:
            raise ClaimLost("This worker was silent for too long, and its work has passed on.")
        if pages:
            now = monotonic()
            rate = pages / max(now - self._stored_at, 0.01)
            self._pages_a_second, self._stored_at = (self._pages_a_second + rate) / 2, now

    def batch_size(self, least: int) -> int:
        """Return so many that claiming costs little, and so few that the others need not wait."""
        return max(least, min(round(self._pages_a_second * _CLAIM_SECONDS), _MOST_CLAIMED))


class HeartbeatWatch:
    """Tells for how long a worker's beats have stood still while we were looking."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, float, float]] = {}

    def silence_of(self, worker: workers.Worker) -> float:
        now = monotonic()
        beats, looked_at, silence = self._seen.get(worker.id, (None, now, 0.0))
        # Whatever held us up, such as a restart of the database, held it up too.
        silence = silence + min(now - looked_at, _LONGEST_LOOK) if beats == worker.beats else 0
        self._seen[worker.id] = (worker.beats, now, silence)
        return silence
