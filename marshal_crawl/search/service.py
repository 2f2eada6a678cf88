"""Search and index in a process whose event loop has other work."""

import asyncio
import logging
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import filelock

from marshal_crawl.errors import MarshalError
from marshal_crawl.search.index import IndexFolder
from marshal_crawl.search.indexer import catch_up, is_current, is_of_store
from marshal_crawl.search.searcher import Results, Search, SearchRequest
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.db.database import Database

logger = logging.getLogger(__name__)
_POLL_SECONDS = 1
_SECONDS_AFTER_FAILURE = 15


class SearchServices:
    """A process's services, one for each store connection, which end with its network."""

    def __init__(self) -> None:
        self._services: dict[Database, SearchService] = {}

    def of(self, db: Database) -> "SearchService":
        if db not in self._services:
            self._services[db] = SearchService(db)
        return self._services[db]

    async def close(self) -> None:
        for service in self._services.values():
            await service.close()


class SearchService:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._location = db.location
        self._folder = IndexFolder(db)
        self._worker = ThreadPoolExecutor(1, "index")
        self._work: Future[None] | None = None
        self._is_closed = False

    async def find(self, question: SearchRequest, patience: float | None = 1) -> Results:
        """Gives the index so many seconds to catch up first; None is as long as it takes."""
        search = Search(self._db, question)
        try:
            is_complete = await self._settle(patience)
        except MarshalError:
            # Whoever would not wait for the newest is also served while indexing fails.
            if patience is None:
                raise
            is_complete = False
        if not is_complete and not is_of_store(self._db, self._folder.marks()):
            return Results(0, [], is_complete)
        results = await asyncio.to_thread(search.run, self._folder)
        return results._replace(is_complete=is_complete)

    def start_indexing(self) -> Future[None]:
        """Works the queue off in the background, as it stands at some moment from now on."""
        if self._work is None or self._work.running() or self._work.done():
            self._work = self._worker.submit(self._index)
            self._work.add_done_callback(_log_failure)
        return self._work

    async def keep_up(self) -> None:
        """Index until cancelled. Other processes add to the queue too."""
        while True:
            try:
                await self._settle(None)
            except Exception:  # it is in the log, and its cause may pass
                await asyncio.sleep(_SECONDS_AFTER_FAILURE)
            await asyncio.sleep(_POLL_SECONDS)

    async def close(self) -> None:
        """Stop indexing. Indexing commits what it has and stops. The queue keeps the rest."""
        self._is_closed = True
        await asyncio.to_thread(self._worker.shutdown)

    async def _settle(self, patience: float | None) -> bool:
        if not is_current(self._db, self._folder):
            work = asyncio.wrap_future(self.start_indexing())
            # Whoever waits may have left by the time that it fails.
            work.add_done_callback(asyncio.Future.exception)
            if not (await asyncio.wait([work], timeout=patience))[0]:
                return False
            work.result()
        return True

    def _index(self) -> None:
        while not self._is_closed:
            with (
                suppress(filelock.Timeout),
                self._folder.locked(_POLL_SECONDS),
                open_store(self._location, create=False) as db,
            ):
                catch_up(db, self._folder, may_go_on=lambda: not self._is_closed)
                return


def _log_failure(work: Future[None]) -> None:
    if error := work.exception():
        is_expected = isinstance(error, MarshalError)
        logger.error("Indexing failed. %s", error, exc_info=None if is_expected else error)
