"""When one thread is due, from the store and from this process's own clock."""

import time

from marshal_crawl.model.crontab.timing import Timing
from marshal_crawl.model.outcome import State
from marshal_crawl.model.times import now_ms
from marshal_crawl.store import threads
from marshal_crawl.store.database import Database
from marshal_crawl.store.rounds import last_round

# Another machine's clock may be a little ahead of ours.
_SKEW_MS = 2000


class Alarm:
    """The store is asked each time, since any process may have run the last round."""

    def __init__(self, db: Database, name: str, *, at_once: bool) -> None:
        self._db, self._name, self._is_forced = db, name, at_once
        self._made = self._resting = time.monotonic()
        self._first = self._latest = self._last_finished()

    def seconds_left(self, timing: Timing) -> float | None:
        """None when no round is planned."""
        thread = threads.get_thread(self._db, self._name)
        last = last_round(self._db, self._name)
        if last and not last.is_unfinished and last.id != self._latest:
            self._latest, self._resting = last.id, time.monotonic()
        has_run = self._latest != self._first
        if thread.requested or (self._is_forced and not has_run):
            return 0
        start_left = 0 if has_run else self._made + timing.start - time.monotonic()
        if last and last.is_unfinished:
            return max(start_left, 0)
        if not (timing.auto or self._is_forced):
            return None
        if not timing.repeats or (last is None and timing.cron is None):
            return None if has_run else max(start_left, 0)
        now, since = now_ms(), thread.rests_since
        if since > now + _SKEW_MS:
            # The clock was set back. Left as it is, the pause would outlast any restart.
            threads.rest_from_now(self._db, self._name)
            since = now
        failed = last is not None and last.state is State.FAILED
        waited = time.monotonic() - self._resting
        return max(timing.pause_left(since, now, waited, failed), start_left, 0)

    def _last_finished(self) -> int | None:
        last = last_round(self._db, self._name)
        return last.id if last and not last.is_unfinished else None
