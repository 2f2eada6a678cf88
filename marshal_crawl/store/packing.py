"""Compress the bodies that newer ones have displaced, each as a delta against its successor.

A base is plain when a delta is made against it, so no chain of deltas can close into a loop.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from marshal_crawl.model.limits import MB
from marshal_crawl.store import bodies
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.db.database import WHOLE_STORE, Database, writing_to
from marshal_crawl.store.references import RESPONSE_BODIES, VISIT_BODIES, plain_references

LONGEST_CHAIN = 32
_BODIES_AT_ONCE = 200
_BYTES_AT_ONCE = 16 * MB
# Packing begins with a look at the whole latest state. In a large store, it waits until that pays.
_PAGES_LOOKED_AT_FOR_A_BODY = 1000
_PATIENCE_SECONDS = 2
_LEAVE_QUEUE = "DELETE FROM superseded WHERE body_id = ? AND is_checked = 1"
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
    JOIN latest l ON l.url_id = new_v.url_id AND l.account = ?
    JOIN visit v ON v.id = l.page_visit JOIN response r ON r.id = l.response_id
    WHERE new_v.good >= l.good AND new_v.id IN ({{}})"""


def note_displaced_pages(db: Database, account: str, visit_ids: Sequence[int]) -> None:
    """Queue the bodies that these visits will displace. Call it before they do."""
    _note(db, db.query_among(_DISPLACED_PAGES, (account,), visit_ids))


def note_displaced_assets(db: Database, account: str, run_id: int, keys: Sequence[int]) -> None:
    """Queue the bodies that this run's assets will displace. Call it before they do."""
    sql = """SELECT r.body, new_r.body
        FROM asset new_a JOIN response new_r ON new_r.id = new_a.response_id
        JOIN latest_asset l ON l.key = new_a.key AND l.account = ?
        JOIN asset a ON a.run_id = l.run_id AND a.key = l.key
        JOIN response r ON r.id = a.response_id
        WHERE new_a.run_id = ? AND new_a.key IN ({})"""
    _note(db, db.query_among(sql, (account, run_id), keys))


def _note(db: Database, rows: Iterator[tuple[int | None, ...]]) -> None:
    successors = {
        old: new
        for row in rows
        for old, new in zip(row[::2], row[1::2], strict=True)
        if old is not None and old != new
    }
    db.execute_many(
        """INSERT INTO superseded (body_id, successor_id) VALUES (?, ?)
        ON CONFLICT (body_id) DO UPDATE SET successor_id = excluded.successor_id""",
        sorted(successors.items()),
    )


def count_superseded(db: Database) -> int:
    return int(db.scalar("SELECT count(*) FROM superseded"))


async def pack_superseded(db: Database) -> None:
    """Pack the displaced bodies that no view shows, or leave them to a later run."""
    pages = db.scalar("SELECT max(id) FROM latest") or 0
    lock = db.lock("packing", guards=False)
    if count_superseded(db) * _PAGES_LOOKED_AT_FOR_A_BODY < pages or not lock.try_acquire():
        return
    try:
        with suppress(TimeoutError):
            await _keep_unused(db)
            while await db.write(partial(_pack_some, db)):
                await asyncio.sleep(0)
    finally:
        lock.release()


async def _keep_unused(db: Database) -> None:
    """Take those out of the queue that another page shows. The search holds up no writer."""
    # Every other transaction ends before this one, or finds the queue. Whoever stores one of its
    # bodies again then takes it out.
    async with asyncio.timeout(_PATIENCE_SECONDS):
        with writing_to(WHOLE_STORE):
            await db.write(partial(db.execute, "UPDATE superseded SET is_checked = 1"))
    for column, rows in plain_references():
        sql = f"SELECT DISTINCT {column} FROM {rows} JOIN superseded s ON s.body_id = {column}"
        if shown := db.query(f"{sql} WHERE s.is_checked = 1"):
            await db.write(partial(db.execute_many, _LEAVE_QUEUE, shown))
        await asyncio.sleep(0)


def _pack_some(db: Database) -> bool:
    waiting = db.query(
        """SELECT s.body_id, s.successor_id, b.size, b.chain
        FROM superseded s LEFT JOIN body b ON b.id = s.body_id
        WHERE s.is_checked = 1 ORDER BY s.body_id LIMIT ?""",
        (_BODIES_AT_ONCE,),
    )
    done = 0
    for body_id, successor_id, size, chain in waiting:
        # Another site's run may have wanted it back this very moment.
        if db.execute(_LEAVE_QUEUE, (body_id,)) and chain == 0 and size <= bodies.LARGEST_BASE:
            store_packed(db, body_id, successor_id)
            done += size
        if done > _BYTES_AT_ONCE:
            break
    return bool(waiting)


def store_packed(db: Database, body_id: int, successor_id: int | None) -> None:
    """Compress a body: as a delta if its successor will do as a base, or else by itself."""
    chain = 1 + (db.scalar("SELECT max(chain) FROM body WHERE base_id = ?", (body_id,)) or 0)
    base_id = db.scalar(
        "SELECT id FROM body WHERE id = ? AND chain = 0 AND size BETWEEN ? AND ?",
        (
            successor_id if chain < LONGEST_CHAIN else None,
            bodies.SMALLEST_BASE,
            bodies.LARGEST_BASE,
        ),
    )
    packed = bodies.pack(read_body(db, body_id), base_id and read_body(db, base_id))
    # SQLite joins half-empty blocks when a row is deleted, but not when one shrinks.
    [(digest, size)] = db.query("SELECT digest, size FROM body WHERE id = ?", (body_id,))
    db.execute("DELETE FROM body WHERE id = ?", (body_id,))
    db.execute(
        "INSERT INTO body (id, digest, size, chain, base_id, data) VALUES (?, ?, ?, ?, ?, ?)",
        (body_id, digest, size, chain, base_id, packed),
    )
    if size > bodies.PART_BYTES:
        db.execute("DELETE FROM body_part WHERE body_id = ?", (body_id,))
