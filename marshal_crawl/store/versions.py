"""What is compared of two visits to a page."""

from collections.abc import Sequence
from typing import NamedTuple

from marshal_crawl.store.database import Database


class Version(NamedTuple):
    status: int
    title: str | None
    url: str
    content_type: str | None
    body: bytes
    text: bytes | None
    links: bytes | None
    rendered: bytes | None


def overwritten(db: Database, now: Version, response_id: int | None) -> Version:
    """A visit as it was before it was fetched again, as far as its old response tells."""
    sql = "SELECT status, url, content_type, body, text FROM response WHERE id = ?"
    for status, url, content_type, body, text in db.query(sql, (response_id,)):
        return Version(status, now.title, url, content_type, body, text, None, None)
    return now


def versions(db: Database, visit_ids: Sequence[int]) -> dict[int, Version]:
    sql = """SELECT v.id, r.status, v.title, r.url, r.content_type, r.body, r.text, v.links,
            v.rendered
        FROM visit v JOIN response r ON r.id = v.response_id WHERE v.id IN ({})"""
    return {row[0]: Version(*row[1:]) for row in db.query_among(sql, (), visit_ids)}
