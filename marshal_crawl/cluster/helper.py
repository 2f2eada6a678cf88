"""Carrying out a leader's order."""

import logging
from functools import partial

from marshal_crawl.crew.helping import help_with
from marshal_crawl.crew.member import Member
from marshal_crawl.crew.order import HARVEST, Order
from marshal_crawl.errors import MarshalError
from marshal_crawl.harvest.helping import HelpingHarvest
from marshal_crawl.runner import Runner
from marshal_crawl.store.database import Database

logger = logging.getLogger(__name__)


async def carry_out(runner: Runner, db: Database, order: Order) -> None:
    """Whatever stops a helper, the leader does its work, and meets the same trouble if it lasts."""
    work = _harvest if order.kind == HARVEST else _crawl
    try:
        await help_with(db, runner.network, order, partial(work, runner, db, order))
    except MarshalError as error:
        logger.warning("A worker leaves %s to the others: %s", order.title, error)


async def _harvest(runner: Runner, db: Database, order: Order, member: Member) -> None:
    outcome = await runner.harvest(HelpingHarvest(order.details, db, runner.network, member))
    if outcome.error:
        raise outcome.error


async def _crawl(runner: Runner, db: Database, order: Order, member: Member) -> None:
    from marshal_crawl.themes.helping import help_crawl

    await help_crawl(order.details, db, runner.network, member)
