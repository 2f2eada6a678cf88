"""Store bytes by their hash, so that equal ones are kept once, whole or as a delta."""

import sys

from marshal_crawl.errors import NotStored
from marshal_crawl.model.body import Body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.db.space import require_space

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd
SMALLEST_BASE = 8
_WINDOW_LOGS = range(17, 28)
# The window has to reach from the end of one body to the start of the other.
LARGEST_BASE = 2 ** _WINDOW_LOGS[-1] // 2
_DIGEST_BYTES = 16
# One statement, since another process may pack the body at any moment.
_EITHER_FORM = """
    SELECT 0, NULL, data FROM body WHERE digest = ?
    UNION ALL SELECT 1, base, data FROM packed_body WHERE digest = ?"""


def pack(data: bytes, base: bytes | None) -> bytes:
    if base is None:
        return zstd.compress(data)
    window_log = (len(data) + len(base)).bit_length()
    parameter = zstd.CompressionParameter
    options: dict[int, int] = {
        parameter.window_log: min(max(window_log, _WINDOW_LOGS[0]), _WINDOW_LOGS[-1]),
        parameter.enable_long_distance_matching: window_log > 20,
    }
    return zstd.compress(data, options=options, zstd_dict=_prefix(base))


def unpack(packed: bytes, base: bytes | None) -> bytes:
    return zstd.decompress(packed, None if base is None else _prefix(base))


def _prefix(base: bytes) -> tuple[zstd.ZstdDict, int]:
    return zstd.ZstdDict(base, is_raw=True).as_prefix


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
    return data if 0 in forms else unpack(data, base and read_body(db, base))
