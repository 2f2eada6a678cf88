"""Take a share in another process's harvest: claim, fetch, read and store, and nothing else."""

import asyncio
from typing import Any

from marshal_crawl.download.network import Network
from marshal_crawl.errors import RunFailed
from marshal_crawl.harvest.frontier import Frontier
from marshal_crawl.harvest.harvest import Harvest, Sink
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.job import Job
from marshal_crawl.model.options import read_options
from marshal_crawl.model.outcome import State
from marshal_crawl.model.page import QueuedUrl
from marshal_crawl.model.tables import DOCUMENTS, TABLES, table_named
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages import runs
from marshal_crawl.store.workers import workers
from marshal_crawl.workers.member import Member


class FollowerHarvest(Harvest):
    def __init__(
        self, details: dict[str, Any], db: Database, network: Network, member: Member
    ) -> None:
        table = table_named(details["table"], (*TABLES, DOCUMENTS))
        super().__init__(Job(table, details["url"], read_options(*details["options"])), db, network)
        self._run = runs.get_run(db, details["run"])
        self._member = member
        self._greeting = asyncio.Lock()
        self._has_greeted = False
        if self.job.identity != self._run.identity:
            raise RunFailed("Its variables or files make it another harvest here.")

    async def download(self, queued: QueuedUrl) -> FetchResult:
        if not self._has_greeted:
            await self._greet()
        return await super().download(queued)

    def close(self) -> None:
        self.stop(State.INTERRUPTED)

    async def _greet(self) -> None:
        """Pages may need the start page's cookies, and the store must not carry those."""
        async with self._greeting:
            if not self._has_greeted and workers.report_of(self.db, self._member.leader_id).get(
                "cookies"
            ):
                await self.session.get(self.job.first_url, stay_on_site=True)
            self._has_greeted = True

    async def _open(self) -> None:
        self._equip(self._run, Frontier(self.db, self.job, self._run))
        self.frontier.member = self._member

    async def _walk(self, sink: Sink | None) -> None:
        while self.is_running:
            await self.frontier.step()
