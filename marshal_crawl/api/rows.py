"""Harvest a site from Python: `marshal_crawl.rows`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from marshal_crawl.api.child import rows_from_child
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.job import read_job
from marshal_crawl.model.options import repeats
from marshal_crawl.model.outcome import Outcome
from marshal_crawl.model.tables import Row, table_named
from marshal_crawl.store.db.connect import Location, locate_store, open_store

if TYPE_CHECKING:
    from marshal_crawl.harvest.harvest import Sink
    from marshal_crawl.runner import Runner


def rows(
    table: str,
    connection: str,
    columns: Iterable[str] | str | None = None,
    *,
    store: Location = None,
    **options: object,
) -> Iterator[Row]:
    """Harvest a site, and give the rows of one table as they are stored.

    Options may also be keywords. A failed run raises `RunFailed`; an incomplete one warns with
    `IncompleteWarning`. Dropping the iterator stops the harvest, which the same call resumes.
    """
    arguments = as_pairs({"connection": connection, **options, "columns": columns})
    # Bad input is refused at the call, not at the first row.
    read_job(table_named(table), arguments)
    work = f"{__name__}:_harvest"
    return rows_from_child(work, table=table, arguments=arguments, store=locate_store(store))


def as_pairs(options: dict[str, object]) -> list[Pair]:
    pairs: list[Pair] = []
    for name, value in options.items():
        if isinstance(value, Mapping):
            pairs += [(name, f"{key}: {text}") for key, text in value.items()]
        elif isinstance(value, Iterable) and not isinstance(value, str):
            texts = [str(each) for each in value]
            pairs += [(name, each) for each in (texts if repeats(name) else [",".join(texts)])]
        elif value is not None:
            pairs.append((name, str(value)))
    return pairs


async def _harvest(
    runner: "Runner", send: "Sink", table: str, arguments: list[Pair], store: str
) -> Outcome:
    from marshal_crawl.harvest.harvest import Harvest

    job = read_job(table_named(table), arguments)
    with open_store(store) as db:
        return await runner.harvest(Harvest(job, db, runner.network), send)
