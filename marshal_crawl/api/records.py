"""Read a theme's stored records from Python: `marshal_crawl.records`."""

from collections.abc import Iterator
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

from marshal_crawl.api.child import rows_from_child
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.tables import Row
from marshal_crawl.store.db.connect import Location, locate_store, open_store

if TYPE_CHECKING:
    from marshal_crawl.harvest.harvest import Sink
    from marshal_crawl.runner import Runner


def records(
    name: str,
    *,
    details: bool = False,
    themes: str | PathLike[str] = "themes",
    store: Location = None,
) -> Iterator[Row]:
    """Give a theme's records in force, in the site's order. Nothing is fetched.

    With `details`, each has the fields of the page that it links to. The store is read in a child
    process, since our SQLite and the caller's `sqlite3` would break each other's locks.
    """
    folder = Path(fspath(themes)).absolute()
    location = locate_store(store, folder.parent)
    work = f"{__name__}:_read"
    return rows_from_child(work, name=name, details=details, folder=str(folder), store=location)


async def _read(
    _: "Runner", send: "Sink", name: str, details: bool, folder: str, store: str
) -> Outcome:
    from marshal_crawl.themes.rows import stored_rows

    with open_store(store, create=False) as db:
        await send(stored_rows(db, Path(folder), name, details)[1])
    return Outcome(State.DONE)
