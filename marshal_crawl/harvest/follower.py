"""Take a share in another process's harvest: claim, fetch, read and store, and nothing else."""

from typing import Any

from marshal_crawl.download.network import Network
from marshal_crawl.errors import RunFailed
from marshal_crawl.harvest.frontier import Frontier
from marshal_crawl.harvest.harvest import Harvest, Sink
from marshal_crawl.model.job import Job
from marshal_crawl.model.options import read_options
from marshal_crawl.model.outcome import State
from marshal_crawl.model.tables import DOCUMENTS, TABLES, table_named
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages import runs
from marshal_crawl.workers.member import Member


class FollowerHarvest(Harvest):
    def __init__(
        self, details: dict[str, Any], db: Database, network: Network, member: Member
    ) -> None:
        table = table_named(details["table"], (*TABLES, DOCUMENTS))
        super().__init__(Job(table, details["url"], read_options(*details["options"])), db, network)
        self._shared_run = runs.get_run(db, details["run"])
        self._member = member
        if self.job.identity != self._shared_run.identity:
            raise RunFailed("Its variables or files make it another harvest here.")

    async def close(self) -> None:
        self.stop(State.INTERRUPTED)

    async def _open(self) -> None:
        self._equip(self._shared_run, Frontier(self.db, self.job, self._shared_run))
        self.frontier.member = self._member

    async def _walk(self, sink: Sink | None) -> None:
        while self.is_running:
            await self.frontier.step()
