"""Give each URL the id by which the other tables name it."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NewType

import orjson

from marshal_crawl.store.db.database import Database, Parameters

UrlId = NewType("UrlId", int)
# SQL for the id of the URL that is given as a parameter.
URL_ID = "(SELECT id FROM url WHERE url = ?)"
_URLS_AT_ONCE = 2000


def look_up_urls(
    db: Database, urls: Iterable[str], value: str = "u.id", parameters: Parameters = ()
) -> Iterator[tuple[str, Any]]:
    """Yield each known URL with a value of its row `u`, unless that is null."""
    # Given a list after IN, PostgreSQL could not use its index of URLs.
    each = (
        "json_array_elements_text(CAST(CAST(? AS TEXT) AS json))"
        if db.is_networked
        else "json_each(?)"
    )
    sql = f"SELECT (SELECT {value} FROM url u WHERE u.url = given.value) FROM {each} AS given"
    remaining = iter(urls)
    while some := list(islice(remaining, _URLS_AT_ONCE)):
        rows = db.query(sql, (*parameters, orjson.dumps(some).decode()))
        yield from (
            (url, found) for url, (found,) in zip(some, rows, strict=True) if found is not None
        )


def find_urls(db: Database, urls: Iterable[str]) -> dict[str, UrlId]:
    """Return the ids of those that the store knows."""
    return dict(look_up_urls(db, urls))


def add_urls(db: Database, urls: Iterable[str]) -> dict[str, UrlId]:
    """Return the ids of all, inside a transaction. New ones are numbered in the order given."""
    wanted = dict.fromkeys(urls)
    ids = find_urls(db, wanted)
    if new := [url for url in wanted if url not in ids]:
        rows = list(zip(new, map(UrlId, db.new_ids("url", len(new))), strict=True))
        sql = "INSERT INTO url (url, id) VALUES (?, ?) ON CONFLICT DO NOTHING"
        # On a server, another run may add some at once. In one order, the two cannot deadlock.
        db.execute_apart(sql, sorted(rows) if db.is_networked else rows)
        ids.update(find_urls(db, new) if db.is_networked else rows)
    return ids
