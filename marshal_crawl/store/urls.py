"""Give each URL the id by which the other tables name it."""

from collections.abc import Iterable
from typing import NewType

from marshal_crawl.store.db.database import Database

UrlId = NewType("UrlId", int)
# SQL for the id of the URL that is given as a parameter.
URL_ID = "(SELECT id FROM url WHERE url = ?)"


def find_urls(db: Database, urls: Iterable[str]) -> dict[str, UrlId]:
    """Return the ids of those that the store knows."""
    return dict(db.query_among("SELECT url, id FROM url WHERE url IN ({})", (), list(urls)))


def add_urls(db: Database, urls: Iterable[str]) -> dict[str, UrlId]:
    """Return the ids of all, inside a transaction. New ones are numbered in the order given."""
    wanted = dict.fromkeys(urls)
    ids = find_urls(db, wanted)
    if new := [url for url in wanted if url not in ids]:
        rows = list(zip(new, map(UrlId, db.new_ids("url", len(new))), strict=True))
        sql = "INSERT INTO url (url, id) VALUES (?, ?) ON CONFLICT DO NOTHING"
        # On a server, another run may add some at once. In one order, the two cannot deadlock.
        db.execute_many(sql, sorted(rows) if db.is_networked else rows)
        ids.update(find_urls(db, new) if db.is_networked else rows)
    return ids
