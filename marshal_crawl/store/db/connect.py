"""Find a store, and open it."""

import asyncio
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from marshal_crawl.errors import BadInput, NotStored, needing_extra
from marshal_crawl.project import user_settings
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.db.sqlite import Sqlite

T = TypeVar("T")
DEFAULT_NAME = "marshal.db"
Location = str | os.PathLike[str] | None


def locate_store(location: Location = None, folder: Path = Path()) -> str:
    """Return what was asked for, else MARSHAL_STORE, else the default file in `folder`."""
    user_settings()  # which may set that variable
    return os.fspath(location or os.environ.get("MARSHAL_STORE") or folder / DEFAULT_NAME)


def is_postgres(location: str) -> bool:
    return location.strip().lower().startswith(("postgresql://", "postgres://"))


def file_of(location: str) -> Path:
    # Neither is repeated, and neither names a file: it may hold a password.
    if "://" in location or re.search(r"^postgres(ql)?:|\b(password|dbname)=", location):
        raise BadInput("The store must be the path of a file, or a postgresql:// URL.")
    return Path(location).expanduser()


def open_store(location: Location = None, *, create: bool = True) -> Database:
    text = locate_store(location)
    if is_postgres(text):
        with needing_extra("postgresql"):
            from marshal_crawl.store.db.postgres.database import Postgres
        return Postgres("postgresql://" + text.strip().partition("://")[2], create)
    path = file_of(text)
    if not create and not path.exists():
        raise NotStored(f"There is no store at {path}. Harvest first, or name one with --store.")
    return Sqlite(path)


async def in_thread(db: Database, work: Callable[[Database], T]) -> T:
    """Run blocking work, with a connection of its own to the same store."""

    def connected() -> T:
        with open_store(db.location, create=False) as own:
            return work(own)

    return await asyncio.to_thread(connected)
