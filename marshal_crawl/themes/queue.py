"""Give the crawl loop a theme's due clues, the longest-waiting first, and store what they yield."""

from collections import Counter
from collections.abc import Sequence

from marshal_crawl.crawl.loop import CrawlLoop
from marshal_crawl.model.options import Options
from marshal_crawl.model.themes.clues import Clue, ClueResult
from marshal_crawl.model.themes.crawl_step import NO_LIMIT, CrawlStep
from marshal_crawl.model.themes.records import ThemePage
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.clues import due_clues
from marshal_crawl.store.themes.page_writer import PageWriter
from marshal_crawl.store.workers import claims
from marshal_crawl.themes.tally import CrawlStats
from marshal_crawl.workers.member import Member

Result = ThemePage | tuple[Clue, ClueResult]
_CLAIMED_AT_ONCE = 256
# A clue keeps its place at its host while its pages are read or rendered.
_CLUES_A_CONNECTION = 3


class ClueQueue(CrawlLoop[Clue, Result]):
    """Each clue goes to one worker, and to another only if the first is given up."""

    def __init__(
        self,
        db: Database,
        step: CrawlStep,
        options: Options,
        writer: PageWriter,
        tally: CrawlStats,
        member: Member | None,
    ) -> None:
        super().__init__(
            options.connections_per_host * _CLUES_A_CONNECTION,
            1 if step.idle else options.max_concurrent_connections,
            has_many_hosts=member is None or claims.has_many_hosts(db, step.theme),
        )
        self.member = member
        self._db = db
        self._step = step
        self._least_claimed = options.connections_per_host
        self._writer = writer
        self._tally = tally
        self._taken = 0
        self._last: Clue | None = None
        self._is_drained = False

    @property
    def is_finished(self) -> bool:
        """Tell whether to end. A follower stays for the clues that the others may yet find."""
        step, member = self._step, self.member
        if not (self.is_empty and self._is_drained):
            return False
        if member is None:
            return True
        # A worker keeps the clues of a host that it has given up, until it leaves.
        has_given_up = self._tally.halt is not None
        if member.id != member.leader_id:
            return has_given_up
        return not claims.has_open_clues(
            self._db, step.theme, self._writer.crawl_id, member.id, step.width, but_own=has_given_up
        )

    def _claim(self) -> Sequence[Clue]:
        db, step, member, crawl_id = self._db, self._step, self.member, self._writer.crawl_id
        if member:
            most = member.batch_size(self._least_claimed)
            has_none = self.is_empty and not self._tally.halt
            clues = claims.claim_clues(
                db, step.theme, crawl_id, member.id, most, step.width, has_none=has_none
            )
        elif self._is_drained:
            return ()
        else:
            left = _CLAIMED_AT_ONCE if step.width == NO_LIMIT else step.width - self._taken
            clues = due_clues(db, step.theme, crawl_id, self._last, min(left, _CLAIMED_AT_ONCE))
            self._taken += len(clues)
            self._last = clues[-1] if clues else self._last
        self._is_drained = not clues
        return clues

    async def _store(self, results: list[Result]) -> None:
        pages = [result for result in results if isinstance(result, ThemePage)]
        endings = [result for result in results if not isinstance(result, ThemePage)]

        def write() -> Counter[str]:
            counts = self._writer.write(pages, endings)
            if self.member:
                self.member.confirm(len(pages), self._tally.report(counts))
            return counts

        self._tally.outcome.add(await self._db.write(write))
        # A theme may give clues to itself.
        self._is_drained, self._claim_at = False, 0
