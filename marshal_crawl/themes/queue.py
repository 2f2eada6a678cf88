"""Hand out a crawl's clues, each once and the longest-waiting first, to one worker or several."""

from collections import deque
from dataclasses import asdict
from time import monotonic

from marshal_crawl.model.themes.clues import Clue
from marshal_crawl.model.themes.crawl_step import CrawlStep
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.clues import due_clues
from marshal_crawl.store.workers import claims
from marshal_crawl.themes.theme_file import packed_theme
from marshal_crawl.workers.assignment import CRAWL, Assignment, can_travel
from marshal_crawl.workers.member import POLL_SECONDS, Member

_AT_ONCE = 256


class ClueQueue:
    def __init__(self, db: Database, theme: str, crawl_id: int, width: int) -> None:
        self._db = db
        self._theme = theme
        self._crawl_id = crawl_id
        # With no limit, this starts below 0 and never gets there.
        self._left = width
        self._ahead: deque[Clue] = deque()
        self._last: Clue | None = None
        self._is_drained = False

    def take(self, has_none: bool) -> Clue | None:
        if self._left == 0:
            return None
        if not self._ahead and not self._is_drained:
            self._ahead += due_clues(self._db, self._theme, self._crawl_id, self._last, _AT_ONCE)
            self._is_drained = not self._ahead
        if not self._ahead:
            return None
        self._left -= 1
        self._last = self._ahead.popleft()
        return self._last

    def may_have_more(self) -> bool:
        """No other process adds to it."""
        return False

    def look_again(self) -> None:
        self._is_drained = False


def assignment_for(theme: Theme, step: CrawlStep, crawl_id: int) -> Assignment:
    details = {"theme": packed_theme(theme), "step": asdict(step), "crawl": crawl_id}
    work, options = f"theme {theme.name}", step.applied_to(theme.options)
    return Assignment(CRAWL, work, work, options.workers, details, can_travel(options))


class SharedQueue:
    """Each clue goes to one worker, and to another only if the first is given up."""

    def __init__(
        self, db: Database, step: CrawlStep, crawl_id: int, member: Member, least: int
    ) -> None:
        self._db = db
        self._step = step
        self._crawl_id = crawl_id
        self._member = member
        self._least = least
        self._ahead: deque[Clue] = deque()
        self._claim_at = 0.0

    def take(self, has_none: bool) -> Clue | None:
        """`has_none` says that all which it has handed out are ended and committed."""
        if not self._ahead and monotonic() > self._claim_at:
            step, member = self._step, self._member
            most = member.batch_size(self._least)
            self._ahead += claims.claim_clues(
                self._db, step.theme, self._crawl_id, member.id, most, step.width, has_none=has_none
            )
            self._claim_at = 0 if self._ahead else monotonic() + POLL_SECONDS / 2
        return self._ahead.popleft() if self._ahead else None

    def look_again(self) -> None:
        self._claim_at = 0

    def may_have_more(self) -> bool:
        """A follower stays until the leader ends the crawl: the others may find new clues."""
        step, member = self._step, self._member
        return member.id != member.leader_id or claims.has_open_clues(
            self._db, step.theme, self._crawl_id, member.leader_id, step.width
        )
