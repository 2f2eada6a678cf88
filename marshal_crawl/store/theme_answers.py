"""The answers that a theme's next crawl revalidates."""

from collections.abc import Iterable

import orjson

from marshal_crawl.model.answer import Answer, Header
from marshal_crawl.model.masking import masked_headers
from marshal_crawl.store.bodies import BodyWriter
from marshal_crawl.store.database import Database

_KEPT = ("etag", "last-modified", "content-type", "content-disposition", "content-location")


def save_answers(db: Database, bodies: BodyWriter, answers: Iterable[tuple[int, Answer]]) -> None:
    db.execute_many(
        """INSERT INTO theme_answer (key, headers, body) VALUES (?, ?, ?)
        ON CONFLICT (key) DO UPDATE SET headers = excluded.headers, body = excluded.body""",
        [(key, _headers(answer), bodies.add(answer.body)) for key, answer in answers],
    )


def _headers(answer: Answer) -> str:
    headers = masked_headers(answer.headers, has_credentials=True)
    return orjson.dumps([header for header in headers if header[0].lower() in _KEPT]).decode()


def stored_headers(db: Database, key: int) -> tuple[list[Header], bytes] | None:
    """With the digest of the body."""
    for headers, body in db.query("SELECT headers, body FROM theme_answer WHERE key = ?", (key,)):
        return [(name, value) for name, value in orjson.loads(headers)], body
    return None
