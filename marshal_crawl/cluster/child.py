"""A worker that a run has started for itself. Its order comes on standard input."""

import json
import logging
import sys
from contextlib import suppress

from marshal_crawl.cluster.helper import carry_out
from marshal_crawl.crew.order import Order
from marshal_crawl.errors import Interrupted, MarshalError
from marshal_crawl.logs import show_messages
from marshal_crawl.runner import Runner, cancel_at_end_of_input, run
from marshal_crawl.store.opening import open_store

logger = logging.getLogger(__name__)


def main() -> None:
    show_messages(quiet=True)
    if not (line := sys.stdin.buffer.readline()).endswith(b"\n"):
        return
    request = json.loads(line)

    async def work(runner: Runner) -> None:
        cancel_at_end_of_input()
        with open_store(request["store"], create=False) as db:
            await carry_out(runner, db, Order(**request["order"]))

    try:
        with suppress(Interrupted):
            run(work)
    except MarshalError as error:
        logger.warning("A worker cannot start: %s", error)
