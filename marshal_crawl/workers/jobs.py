"""Offer jobs to the cluster's workers, through Procrastinate."""

from contextlib import suppress
from typing import Any

import procrastinate
from procrastinate.exceptions import ConnectorException

from marshal_crawl.store.db.database import Database
from marshal_crawl.store.db.postgres.address import Address
from marshal_crawl.version import VERSION

HELP, ROUND = "help", "round"
# Another release might read a page differently.
QUEUE = f"marshal-crawl {VERSION}"


class Jobs:
    """Offers jobs.

    Whoever offers a job does the work itself if nobody comes, so a failure here loses none.
    """

    def __init__(self, db: Database) -> None:
        connector = procrastinate.SyncPsycopgConnector(
            kwargs=Address(db.location).arguments, min_size=1, max_size=1, timeout=5
        )
        self._app = procrastinate.App(connector=connector).open()
        self._offered: list[int] = []

    def offer(self, task: str, assignment: dict[str, Any], count: int = 1) -> None:
        deferrer = self._app.configure_task(task, queue=QUEUE)
        with suppress(ConnectorException):
            self._offered += [deferrer.defer(assignment=assignment) for _ in range(count)]

    def withdraw(self) -> None:
        """Withdraw the jobs that no worker has begun."""
        with suppress(ConnectorException):
            while self._offered:
                self._app.job_manager.cancel_job_by_id(self._offered.pop(), delete_job=True)

    def close(self) -> None:
        self.withdraw()
        self._app.close()
