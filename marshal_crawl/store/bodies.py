"""Store bytes under an id: whole, in parts if they are large, or packed if they are old.

An equal body is looked for among the URL's earlier ones, and in the whole store only where that
is worth a write to a random place of an index. So two ids may name equal bytes.
"""

import sys
from collections.abc import Collection, Iterable, Iterator

from marshal_crawl.errors import NotStored
from marshal_crawl.model.body import Body
from marshal_crawl.model.limits import KB, MB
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
PART_BYTES = 8 * MB
SMALLEST_SHARED = 32 * KB
_IDS_AT_ONCE = 256
_PRUNED = "A version was pruned while it was being read."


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


def unpacked_size(packed: bytes) -> int:
    """Return the size that the first 18 bytes of a packed body give."""
    return zstd.get_frame_info(packed).decompressed_size or 0


def _prefix(base: bytes) -> tuple[zstd.ZstdDict, int]:
    return zstd.ZstdDict(base, is_raw=True).as_prefix


def digest_of(body: Body) -> bytes:
    return body.hash("sha256")[:_DIGEST_BYTES]


class StoredBody(Body):
    """A body that stays in the store until it is read, and is stored again at no cost."""

    __slots__ = ("_data", "_db", "_id")

    def __init__(
        self,
        db: Database,
        body_id: int,
        size: int,
        md5: str | None = None,
        data: bytes | None = None,
    ) -> None:
        super().__init__()
        self._db = db
        self._data = data
        self.stored_id = self._id = body_id
        self.size = size
        if md5:
            self._hashes["md5"] = bytes.fromhex(md5)

    def read(self) -> bytes:
        return read_body(self._db, self._id) if self._data is None else self._data

    def chunks(self, size: int = MB) -> Iterator[bytes]:
        for part in _parts(self._db, self._id) if self._data is None else [self._data]:
            yield from (part[start : start + size] for start in range(0, len(part), size))


class BodyWriter:
    """Gather a transaction's bodies. No more than a part of a large one is ever in memory."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._ids: dict[bytes, int] = {}
        self._free_ids: Iterator[int] = iter(())
        self._new: dict[int, Body] = {}
        self._reused: set[int] = set()
        # Whether the index has each digest that it was asked for.
        self._is_indexed: dict[bytes, bool] = {}
        self._to_index: dict[bytes, int] = {}

    def expect(self, earlier_ids: Collection[int]) -> None:
        """Name stored bodies that may come again, such as the last ones of the same URLs."""
        sql = "SELECT digest, id FROM body WHERE id IN ({})"
        self._ids.update(self._db.query_among(sql, (), sorted(earlier_ids)))

    def look_up(self, bodies: Iterable[Body | None], *, share: bool = False) -> None:
        """Ask the index for many bodies at once. Otherwise `add` asks for each."""
        digests = {
            digest_of(body)
            for body in bodies
            if body and body.stored_id is None and (share or body.size >= SMALLEST_SHARED)
        }
        unknown = [digest for digest in digests if digest not in self._is_indexed]
        self._is_indexed.update(dict.fromkeys(unknown, False))
        sql = "SELECT digest, body_id FROM shared_body WHERE digest IN ({})"
        for digest, body_id in self._db.query_among(sql, (), unknown):
            self._ids.setdefault(digest, body_id)
            self._is_indexed[digest] = True

    def add(self, body: Body | None, *, share: bool = False) -> int | None:
        """Return its id. With `share`, even a small one can be found by its digest."""
        if body is None:
            return None
        if body.stored_id is not None:
            self._reused.add(body.stored_id)
            return body.stored_id
        digest = digest_of(body)
        share = share or body.size >= SMALLEST_SHARED
        if share and digest not in self._is_indexed:
            self.look_up([body], share=True)
        if (body_id := self._ids.get(digest)) is None:
            body_id = self._ids[digest] = self._next_id()
            self._new[body_id] = body
        elif body_id not in self._new:
            self._reused.add(body_id)
        if share and not self._is_indexed[digest]:
            self._to_index[digest] = body_id
        return body_id

    def add_attachment(self, body: Body) -> bytes:
        """Return the digest by which `attachment_id` finds it."""
        digest, body_id = digest_of(body), self.add(body, share=True)
        assert body_id is not None
        if not self._is_indexed.get(digest):
            self._to_index[digest] = body_id
        return digest

    def write(self) -> None:
        """Write the new ones. One that came again is made plain, and is not packed after all."""
        db, reused = self._db, sorted(self._reused)
        self._insert()
        db.execute_many(
            "INSERT INTO shared_body (digest, body_id) VALUES (?, ?) ON CONFLICT DO NOTHING",
            sorted(self._to_index.items()),
        )
        if reused and db.scalar("SELECT 1 FROM superseded LIMIT 1"):
            db.execute_many("DELETE FROM superseded WHERE body_id = ?", [(n,) for n in reused])
        chains = dict(db.query_among("SELECT id, chain FROM body WHERE id IN ({})", (), reused))
        if len(chains) < len(reused):
            raise NotStored(_PRUNED)
        for body_id in filter(chains.get, reused):
            make_plain(db, body_id, read_body(db, body_id))

    def _next_id(self) -> int:
        if (body_id := next(self._free_ids, None)) is None:
            self._insert()
            self._free_ids = iter(self._db.new_ids("body", _IDS_AT_ONCE))
            return next(self._free_ids)
        return body_id

    def _insert(self) -> None:
        new, self._new = self._new, {}
        require_space(self._db)
        self._db.execute_many(
            "INSERT INTO body (id, digest, size, data) VALUES (?, ?, ?, ?)",
            (
                (body_id, digest_of(body), body.size, None if _is_large(body) else body.read())
                for body_id, body in new.items()
            ),
        )
        for body_id, body in new.items():
            if _is_large(body):
                _insert_parts(self._db, body_id, body.chunks(PART_BYTES))


def _is_large(body: Body) -> bool:
    return body.size > PART_BYTES


def _insert_parts(db: Database, body_id: int, chunks: Iterable[bytes]) -> None:
    parts = (c[at : at + PART_BYTES] for c in chunks for at in range(0, len(c), PART_BYTES))
    for number, part in enumerate(parts):
        sql = "INSERT INTO body_part (body_id, number, data) VALUES (?, ?, ?)"
        db.execute(sql, (body_id, number, part))


def make_plain(db: Database, body_id: int, data: bytes) -> None:
    """Put these bytes in place of what the body's row holds."""
    sql = "UPDATE body SET chain = 0, base_id = NULL, data = ? WHERE id = ?"
    db.execute(sql, (data if len(data) <= PART_BYTES else None, body_id))
    if len(data) > PART_BYTES:
        _insert_parts(db, body_id, [data])


def read_body(db: Database, body_id: int) -> bytes:
    return b"".join(_parts(db, body_id))


def open_body(db: Database, body_id: int) -> Body:
    """Return a body that may be too large to read at once."""
    for size, data in db.query(
        "SELECT size, CASE WHEN chain = 0 THEN data END FROM body WHERE id = ?", (body_id,)
    ):
        return StoredBody(db, body_id, size, data=data)
    raise NotStored(_PRUNED)


def _parts(db: Database, body_id: int) -> Iterator[bytes]:
    """Yield its bytes. Another process may pack or unpack it between any two statements."""
    done = 0
    while rows := db.query("SELECT size, chain, base_id, data FROM body WHERE id = ?", (body_id,)):
        [(size, chain, base_id, data)] = rows
        if data is not None:
            yield (unpack(data, base_id and read_body(db, base_id)) if chain else data)[done:]
            return
        before, sql = done, "SELECT data FROM body_part WHERE body_id = ? AND number = ?"
        while done < size and (part := db.scalar(sql, (body_id, done // PART_BYTES))):
            done += len(part)
            yield part
        if done == size:
            return
        if done == before and db.scalar("SELECT data IS NULL FROM body WHERE id = ?", (body_id,)):
            break
    raise NotStored(_PRUNED)


def attachment_id(db: Database, digest: bytes) -> int:
    body_id: int | None = db.scalar("SELECT body_id FROM shared_body WHERE digest = ?", (digest,))
    if body_id is None:
        raise NotStored(_PRUNED)
    return body_id


def are_equal(db: Database, one: int | None, other: int | None) -> bool:
    """Tell whether two bodies have the same bytes."""
    if one == other or one is None or other is None:
        return one == other
    return len(set(db.query("SELECT digest FROM body WHERE id IN (?, ?)", (one, other)))) == 1
