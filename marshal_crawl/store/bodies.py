"""Bytes by their hash, so that equal ones are stored once."""

import hashlib

from marshal_crawl.model.body import Body
from marshal_crawl.store.database import Database

_DIGEST_BYTES = 16


class BodyWriter:
    """Gathers a transaction's bodies. Large ones are in memory one at a time."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._bodies: dict[bytes, Body] = {}

    def add(self, body: Body | None) -> bytes | None:
        if body is None:
            return None
        digest = hashlib.sha256(body.read()).digest()[:_DIGEST_BYTES]
        self._bodies[digest] = body
        return digest

    def write(self) -> None:
        self._db.execute_many(
            "INSERT INTO body (digest, data) VALUES (?, ?) ON CONFLICT (digest) DO NOTHING",
            ((digest, body.read()) for digest, body in self._bodies.items()),
        )


def read_body(db: Database, digest: bytes) -> bytes:
    data: bytes = db.scalar("SELECT data FROM body WHERE digest = ?", (digest,))
    return data
