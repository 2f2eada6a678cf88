"""Carry out a leader's assignment. A child process of the leader gets it on standard input."""

import json
import logging
import sys
from contextlib import suppress
from functools import partial

from marshal_crawl.errors import Interrupted, MarshalError
from marshal_crawl.harvest.follower import FollowerHarvest
from marshal_crawl.logs import show_messages
from marshal_crawl.runner import Runner, cancel_at_end_of_input, run
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.db.database import Database
from marshal_crawl.workers.assignment import HARVEST, Assignment
from marshal_crawl.workers.follower import follow_leader
from marshal_crawl.workers.member import Member

logger = logging.getLogger(__name__)


async def carry_out(runner: Runner, db: Database, assignment: Assignment) -> None:
    """Do a share of the work. Whatever stops this worker, the leader takes its share over."""
    work = _harvest if assignment.kind == HARVEST else _crawl
    try:
        await follow_leader(db, runner.network, assignment, partial(work, runner, db, assignment))
    except MarshalError as error:
        logger.warning("A worker leaves %s to the others: %s", assignment.title, error)


async def _harvest(runner: Runner, db: Database, assignment: Assignment, member: Member) -> None:
    outcome = await runner.harvest(FollowerHarvest(assignment.details, db, runner.network, member))
    if outcome.error:
        raise outcome.error


async def _crawl(runner: Runner, db: Database, assignment: Assignment, member: Member) -> None:
    from marshal_crawl.themes.crawl import follow_crawl

    await follow_crawl(assignment.details, db, runner.network, member)


def main() -> None:
    show_messages(quiet=True)
    if not (line := sys.stdin.buffer.readline()).endswith(b"\n"):
        return
    request = json.loads(line)

    async def work(runner: Runner) -> None:
        cancel_at_end_of_input()
        with open_store(request["store"], create=False) as db:
            await carry_out(runner, db, Assignment(**request["assignment"]))

    try:
        with suppress(Interrupted):
            run(work)
    except MarshalError as error:
        logger.warning("A worker cannot start: %s", error)
