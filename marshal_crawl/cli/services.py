"""Run services that share one process, and so its store connection and each host's limits."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from marshal_crawl.download.addresses import Reach
from marshal_crawl.errors import Interrupted
from marshal_crawl.logs import show_messages
from marshal_crawl.memory import keep_trimming
from marshal_crawl.router.protocol import token_from_environment
from marshal_crawl.router.resources import Resources
from marshal_crawl.router.server import listening
from marshal_crawl.runner import Runner, run
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.db.database import Database

# Runs until it is cancelled. One that returns leaves the others running; one that raises ends all.
Service = Callable[[Runner, Database], Awaitable[object]]
_WATCH_SECONDS = 0.25


def router_service(host: str, port: int, reach: Reach) -> Service:
    async def service(runner: Runner, db: Database) -> None:
        async with listening(Resources(runner, db, token_from_environment(), reach), host, port):
            await asyncio.Event().wait()

    return service


async def _watch_store(db: Database) -> None:
    """End the services when the store is deleted or replaced, since they would serve a dead one."""
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        db.require_in_place()


def run_services(services: Sequence[Service], store: str | None) -> None:
    """Run the services until SIGINT or SIGTERM, which is the normal end."""
    show_messages(with_time=True)
    with open_store(store) as db, suppress(Interrupted):

        async def main(runner: Runner) -> None:
            tasks = [asyncio.ensure_future(service(runner, db)) for service in services]
            tasks += map(asyncio.create_task, (keep_trimming(), _watch_store(db)))
            try:
                ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
            for task in ended:
                task.result()

        run(main)
