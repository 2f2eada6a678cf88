"""Put a theme's pages and records in force, with their versions and the change log.

Nothing else writes what views, exports and the log show, so records that are kept from this
module are kept from all three.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import orjson

from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.records import differing
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.db.database import Database, placeholders
from marshal_crawl.store.themes.clues import add_clues
from marshal_crawl.store.themes.themes import watched_fields

PAGE_COLUMNS = "key, clue_id, number, url, real_url, text, encoding, fits, fetched_at, crawl_id"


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


class FoundClue(NamedTuple):
    theme: str
    url: str
    home: str
    renews: bool


class PageRow(NamedTuple):
    key: int
    clue_id: int
    number: int
    url: str
    real_url: str
    text: bytes
    encoding: str
    fits: int
    fetched_at: int
    crawl_id: int
    clues: Sequence[FoundClue]
    # By their keys. A file is its url, name and digest.
    records: dict[str, Row]


def put_in_force(db: Database, theme: str, crawl_id: int, pages: Sequence[PageRow]) -> Counter[str]:
    """Inside a transaction. Returns the counts of `new` and `changed` records and of `clues`."""
    ids = db.new_ids("theme_page", len(pages))
    db.execute_many(
        f"""INSERT INTO theme_page (id, {PAGE_COLUMNS}) VALUES ({placeholders(11)})
        ON CONFLICT (key) DO UPDATE SET real_url = excluded.real_url, fits = excluded.fits,
            fetched_at = excluded.fetched_at, crawl_id = excluded.crawl_id""",
        ((page_id, *page[:-2]) for page_id, page in zip(ids, pages, strict=True)),
    )
    db.execute_many(
        """INSERT INTO showing (theme, key, clue_id, crawl_id) VALUES (?, ?, ?, ?)
        ON CONFLICT (theme, key, clue_id)
        DO UPDATE SET crawl_id = excluded.crawl_id, is_absent = 0""",
        ((theme, key, page.clue_id, page.crawl_id) for page in pages for key in page.records),
    )
    sightings = [
        Sighting(key, orjson.dumps(record).decode(), page.url, page.key, page.fetched_at)
        for page in pages
        for key, record in page.records.items()
    ]
    counts = publish(db, theme, crawl_id, sightings)
    counts["clues"] = add_found_clues(db, (clue for page in pages for clue in page.clues))
    return counts


def add_found_clues(db: Database, clues: Iterable[FoundClue]) -> int:
    homes: dict[tuple[str, bool], dict[str, str]] = defaultdict(dict)
    for theme, url, home, renews in clues:
        homes[theme, renews].setdefault(url, home)
    return sum(
        add_clues(db, theme, found, renew=renews) for (theme, renews), found in homes.items()
    )
