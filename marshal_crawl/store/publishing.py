"""Putting records in force, with their versions and the change log.

Nothing else writes what views, exports and the log show, so records that are kept from this
module are kept from all three.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from marshal_crawl.model.records import differing
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.database import Database, placeholders
from marshal_crawl.store.themes import watched_fields


class Sighting(NamedTuple):
    key: str
    # As JSON.
    fields: str
    url: str
    page_key: int
    seen_at: int


class _InForce(NamedTuple):
    id: int
    version: int
    gone: int
    fields: str


def publish(db: Database, theme: str, crawl_id: int, seen: Sequence[Sighting]) -> Counter[str]:
    """Inside a transaction. Returns how many records were `new` and `changed`."""
    sql = (
        "SELECT key, id, version, gone, fields FROM current_record WHERE theme = ? AND key IN ({})"
    )
    keys = list({each.key for each in seen})
    in_force = {row[0]: _InForce(*row[1:]) for row in db.query_among(sql, (theme,), keys)}
    watched = watched_fields(db, theme)
    ids = iter(db.new_ids("current_record", len(keys) - len(in_force)))
    states, changes = [], []
    for each in seen:
        old = in_force.get(each.key) or _InForce(next(ids), 0, 1, "")
        change = _change(watched, old, each.fields)
        version = old.version + 1 if change else old.version
        in_force[each.key] = _InForce(old.id, version, 0, each.fields)
        states.append((old.id, theme, version, *each, each.seen_at, each.seen_at))
        if change:
            changes.append((change, old.id, version, *each[1:], crawl_id))
    db.execute_many(
        f"""INSERT INTO current_record (
            id, theme, version, key, fields, url, page_key, seen_at, first_seen_at, changed_at
        ) VALUES ({placeholders(10)})
        ON CONFLICT (id) DO UPDATE SET
            changed_at = CASE WHEN current_record.version = excluded.version
                THEN current_record.changed_at ELSE excluded.changed_at END,
            version = excluded.version, gone = 0, fields = excluded.fields, url = excluded.url,
            page_key = excluded.page_key, seen_at = excluded.seen_at""",
        states,
    )
    _log(db, theme, changes)
    return Counter(change[0] for change in changes)


def retire(db: Database, theme: str, crawl_id: int, keys: Sequence[str]) -> int:
    """Inside a transaction. These records are gone; returns how many were in force."""
    sql = """SELECT id, version + 1, fields, url, page_key FROM current_record
        WHERE theme = ? AND gone = 0 AND key IN ({})"""
    rows, now = sorted(db.query_among(sql, (theme,), keys)), now_ms()
    db.execute_many(
        "UPDATE current_record SET gone = 1, version = ?, changed_at = ? WHERE id = ?",
        [(version, now, record_id) for record_id, version, *_ in rows],
    )
    _log(db, theme, [("gone", *row, now, crawl_id) for row in rows])
    return len(rows)


def _change(watched: Sequence[str], old: _InForce, fields: str) -> str | None:
    if old.gone:
        return "new"
    if old.fields != fields and differing(watched, orjson.loads(old.fields), orjson.loads(fields)):
        return "changed"
    return None


def _log(db: Database, theme: str, changes: Sequence[tuple[Any, ...]]) -> None:
    if not changes:
        return
    sql = "UPDATE theme SET last_change = last_change + ? WHERE name = ?"
    db.execute(sql, (len(changes), theme))
    last = db.scalar("SELECT last_change FROM theme WHERE name = ?", (theme,))
    db.execute_many(
        f"""INSERT INTO record_change (
            theme, sequence, change, record_id, version, fields, url, page_key, changed_at, crawl_id
        ) VALUES ({placeholders(10)})""",
        ((theme, n, *change) for n, change in enumerate(changes, last - len(changes) + 1)),
    )
