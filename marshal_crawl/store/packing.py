"""Compressing the bodies that newer ones have displaced, each as a delta against its successor.

A base is plain when a delta is made against it, and a read prefers a plain body, so no chain of
deltas can close into a loop.
"""

from collections.abc import Iterator, Sequence

from marshal_crawl.model.limits import KB, MB
from marshal_crawl.store import bodies
from marshal_crawl.store.bodies import plain_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.references import RESPONSE_BODIES, VISIT_BODIES, plain_references

LONGEST_CHAIN = 32
_BODIES_AT_ONCE = 200
_BYTES_AT_ONCE = 16 * MB
_NEIGHBOURS = len(VISIT_BODIES)
_SMALL_BYTES = 32 * KB
_OLD_AND_NEW = [
    *(f"r.{body}, new_r.{body}" for body in RESPONSE_BODIES),
    "v.links, new_v.links",
    *(
        f"""CASE WHEN new_v.{body} IS NOT NULL
        THEN (SELECT {body} FROM visit WHERE id = l.{shown_by}) END, new_v.{body}"""
        for body, shown_by in VISIT_BODIES.items()
        if body != "links"
    ),
]
_DISPLACED_PAGES = f"""SELECT {", ".join(_OLD_AND_NEW)}
    FROM visit new_v JOIN response new_r ON new_r.id = new_v.response_id
    JOIN latest l ON l.key = new_v.key AND l.account = ?
    JOIN visit v ON v.id = l.page_visit JOIN response r ON r.id = l.response_id
    WHERE new_v.good >= l.good AND new_v.id IN ({{}})"""


def note_displaced_pages(db: Database, account: str, visit_ids: Sequence[int]) -> None:
    """Call it before these visits become the latest."""
    _note(db, db.query_among(_DISPLACED_PAGES, (account,), visit_ids))


def note_displaced_assets(db: Database, account: str, run_id: int, keys: Sequence[int]) -> None:
    """Call it before this run's assets become the latest."""
    sql = """SELECT r.body, new_r.body
        FROM asset new_a JOIN response new_r ON new_r.id = new_a.response_id
        JOIN latest_asset l ON l.key = new_a.key AND l.account = ?
        JOIN asset a ON a.run_id = l.run_id AND a.key = l.key
        JOIN response r ON r.id = a.response_id
        WHERE new_a.run_id = ? AND new_a.key IN ({})"""
    _note(db, db.query_among(sql, (account, run_id), keys))


def _note(db: Database, rows: Iterator[tuple[bytes | None, ...]]) -> None:
    successors = {
        old: new
        for row in rows
        for old, new in zip(row[::2], row[1::2], strict=True)
        if old is not None and old != new
    }
    db.execute_many(
        "INSERT INTO superseded (digest, successor) VALUES (?, ?) "
        "ON CONFLICT (digest) DO UPDATE SET successor = excluded.successor",
        successors.items(),
    )


def count_superseded(db: Database) -> int:
    return int(db.scalar("SELECT count(*) FROM superseded"))


def pack_superseded(db: Database) -> Iterator[None]:
    """Yields between its short transactions."""
    with db.transaction():
        # Another page may have the same body. From here on, whoever stores one again says so.
        for shown in plain_references():
            db.execute(f"DELETE FROM superseded WHERE digest IN ({shown})")
        db.execute("UPDATE superseded SET unused = 1")
    while _pack_some(db):
        yield


def _pack_some(db: Database) -> bool:
    with db.transaction():
        waiting = db.query(
            "SELECT digest, successor FROM superseded WHERE unused = 1 ORDER BY id LIMIT ?",
            (_BODIES_AT_ONCE,),
        )
        size = 0
        for digest, successor in waiting:
            db.execute("DELETE FROM superseded WHERE digest = ?", (digest,))
            _move_neighbours(db, digest)
            if (data := plain_body(db, digest)) is not None:
                store_packed(db, digest, data, successor)
                size += len(data)
            if size > _BYTES_AT_ONCE:
                break
    return bool(waiting)


def _move_neighbours(db: Database, digest: bytes) -> None:
    """A page's links and elements lie next to its body, and would keep half-empty blocks in use."""
    neighbours = db.query(
        f"""SELECT b.id FROM body a JOIN body b ON b.id BETWEEN a.id + 1 AND a.id + {_NEIGHBOURS}
        WHERE a.digest = ? AND length(b.data) < {_SMALL_BYTES}
        AND NOT EXISTS (SELECT 1 FROM superseded s WHERE s.digest = b.digest)""",
        (digest,),
    )
    moves = zip(db.new_ids("body", len(neighbours)), neighbours, strict=True)
    db.execute_many("UPDATE body SET id = ? WHERE id = ?", [(new, old) for new, (old,) in moves])


def store_packed(db: Database, digest: bytes, data: bytes, successor: bytes | None) -> None:
    chain = 1 + (db.scalar("SELECT max(chain) FROM packed_body WHERE base = ?", (digest,)) or 0)
    base = plain_body(db, successor) if successor and chain < LONGEST_CHAIN else None
    if base is None or not bodies.SMALLEST_BASE <= len(base) <= bodies.LARGEST_BASE:
        base = successor = None
    db.execute(
        """INSERT INTO packed_body (digest, base, chain, data) VALUES (?, ?, ?, ?)
        ON CONFLICT (digest) DO UPDATE SET
            base = excluded.base, chain = excluded.chain, data = excluded.data""",
        (digest, successor, chain, bodies.pack(data, base)),
    )
    db.execute("DELETE FROM body WHERE digest = ?", (digest,))
