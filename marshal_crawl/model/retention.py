"""Which runs a prune drops."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from marshal_crawl.errors import BadInput
from marshal_crawl.model.outcome import RESUMABLE, State
from marshal_crawl.model.times import DAY_MS


class PastRun(NamedTuple):
    id: int
    identity: str
    site: str
    is_query: bool
    state: str
    updated_at: int


@dataclass(frozen=True)
class Retention:
    """Given both an age and a count, a run must be past both."""

    older_than: int | None = None
    keep: int | None = None
    site: str | None = None

    def __post_init__(self) -> None:
        if self.older_than is None and self.keep is None:
            raise BadInput("Say what to prune: give older-than, keep or both.")

    def doomed(self, newest_first: Iterable[PastRun], now: int) -> list[int]:
        newer = Counter[str]()
        ids = []
        for run in newest_first:
            if self.site not in (None, run.site) or _may_go_on(run, now):
                continue
            kind = run.site if run.is_query else run.identity
            is_past_count = newer[kind] >= (self.keep or (0 if run.is_query else 1))
            if is_past_count and now - run.updated_at >= (self.older_than or -now):
                ids.append(run.id)
            # A run that failed must not push out the last one that worked.
            newer[kind] += run.state in (State.DONE, State.INCOMPLETE)
        return ids


def _may_go_on(run: PastRun, now: int) -> bool:
    if run.is_query:
        return run.state == State.RUNNING and now - run.updated_at < DAY_MS
    return run.state in RESUMABLE
