"""Give the records of a list's URL to Python: `marshal_crawl.scrape`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from marshal_crawl.api.child import rows_from_child
from marshal_crawl.api.rows import as_pairs
from marshal_crawl.errors import BadInput
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.job import read_job
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.tables import PAGE, Row

if TYPE_CHECKING:
    from marshal_crawl.harvest.harvest import Sink
    from marshal_crawl.runner import Runner


def scrape(
    connection: str,
    *,
    details: bool = False,
    pages: int | None = None,
    examples: Mapping[str, object] | None = None,
    list: int | None = None,
    **options: object,
) -> Iterator[Row]:
    """Find the list on a page, and give the records of all its pages in the site's order.

    Options may also be keywords. A page with no list raises `RunFailed`, and an incomplete result
    warns with `IncompleteWarning`.
    """
    overrides = as_pairs(options)
    # Bad input is refused at the call, not at the first row.
    read_job(PAGE, [("connection", connection), *overrides])
    for name, number in (("pages", pages), ("list", list)):
        if number is not None and (not isinstance(number, int) or number < 1):
            raise BadInput(f"{name} must be a whole number from 1, not {number!r}.")
    return rows_from_child(
        f"{__name__}:_scrape",
        connection=connection,
        overrides=overrides,
        details=bool(details),
        pages=pages,
        examples={name: str(value) for name, value in (examples or {}).items()},
        list_number=list,
    )


async def _scrape(
    runner: "Runner", send: "Sink", connection: str, overrides: list[Pair], **choices: Any
) -> Outcome:
    from marshal_crawl.themes.scrape import Scrape
    from marshal_crawl.themes.scrape_plan import ScrapeRequest, plan_scrape, read_start

    request = ScrapeRequest(*read_start(connection, overrides), **choices)
    plan = await runner.with_middlewares(lambda: plan_scrape(request, runner.network))
    async with Scrape(request, plan, runner.network, runner.theme).result() as scraped:
        await send(scraped.rows())
    outcome = scraped.outcomes[0]
    if scraped.shortfall:
        outcome.state, outcome.message = State.INCOMPLETE, scraped.shortfall
    return outcome
