"""What all connections of a router share."""

import asyncio
from typing import Any

from marshal_crawl.download.addresses import Reach
from marshal_crawl.download.session import Session
from marshal_crawl.model.job import Job
from marshal_crawl.model.limits import limits
from marshal_crawl.model.sign_ins import FailedSignIns
from marshal_crawl.router.recent import RecentRuns
from marshal_crawl.runner import Runner
from marshal_crawl.store.database import Database
from marshal_crawl.store.refusals import StoredRefusals


class Resources:
    def __init__(self, runner: Runner, db: Database, token: str | None, reach: Reach) -> None:
        self.runner = runner
        self.db = db
        self.token = token
        self.failed_sign_ins = FailedSignIns()
        # The most private addresses that a request may name.
        self.reach = reach
        self.recent = RecentRuns(db, self._new_session)
        self.turns = asyncio.Semaphore(limits().router_queries)
        self.tasks: set[asyncio.Task[Any]] = set()
        self.connections = 0
        self.running = 0
        self.request_bytes = 0

    @property
    def public_only(self) -> bool:
        """Whether callers are denied stored rows that were fetched with credentials."""
        return self.token is None

    def _new_session(self, job: Job) -> Session:
        refusals = StoredRefusals(self.db)
        return Session(self.runner.network, job.site, job.options, self.reach, refusals)
