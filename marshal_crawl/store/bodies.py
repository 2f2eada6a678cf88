"""Bytes by their hash, so that equal ones are stored once."""

from marshal_crawl.errors import NotStored
from marshal_crawl.model.body import Body
from marshal_crawl.store import deltas
from marshal_crawl.store.database import Database
from marshal_crawl.store.space import require_space

_DIGEST_BYTES = 16
# One statement, since another process may pack the body at any moment.
_EITHER_FORM = """
    SELECT 0, NULL, data FROM body WHERE digest = ?
    UNION ALL SELECT 1, base, data FROM packed_body WHERE digest = ?"""


class BodyWriter:
    """Gathers a transaction's bodies. Large ones are in memory one at a time."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._bodies: dict[bytes, Body] = {}

    def add(self, body: Body | None) -> bytes | None:
        if body is None:
            return None
        digest = body.hash("sha256")[:_DIGEST_BYTES]
        self._bodies[digest] = body
        return digest

    def write(self) -> None:
        """A body that was packed is plain again, and one that was about to be stays plain."""
        require_space(self._db)
        if self._db.scalar("SELECT 1 FROM superseded LIMIT 1"):
            self._db.execute_many(
                "DELETE FROM superseded WHERE digest = ?", [(digest,) for digest in self._bodies]
            )
        self._db.execute_many(
            "INSERT INTO body (digest, data) VALUES (?, ?) ON CONFLICT (digest) DO NOTHING",
            ((digest, body.read()) for digest, body in self._bodies.items()),
        )


def plain_body(db: Database, digest: bytes) -> bytes | None:
    data: bytes | None = db.scalar("SELECT data FROM body WHERE digest = ?", (digest,))
    return data


def read_body(db: Database, digest: bytes) -> bytes:
    if (plain := plain_body(db, digest)) is not None:
        return plain
    forms = {row[0]: row[1:] for row in db.query(_EITHER_FORM, (digest, digest))}
    if not forms:
        raise NotStored("A version was pruned while it was being read.")
    data: bytes
    base, data = forms[min(forms)]
    return data if 0 in forms else deltas.unpack(data, base and read_body(db, base))
