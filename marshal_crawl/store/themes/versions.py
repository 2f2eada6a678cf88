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
from marshal_crawl.store.themes.tiers import ANY_TIER, merge_full_tiers

PAGE_COLUMNS = "key, clue_id, number, url, real_url, text, encoding, fits, fetched_at, crawl_id"
_PAGES_AT_ONCE = 200
# Of current_record, for `query_among`.
BY_KEYS = f"theme = ? AND {ANY_TIER} AND key IN ({{}})"


class Sighting(NamedTuple):
    key: str
    # As JSON.
    fields: str
    url: str
    seen_at: int
    page_id: int
    place: int
    clue_id: int
    # That of the page, which may be older than the one that puts it in force.
    crawl_id: int


class _InForce(NamedTuple):
    id: int
    version: int
    gone: int
    fields: str


def publish(
    db: Database, theme: str, crawl_id: int, seen: Sequence[Sighting], *, logs: bool
) -> Counter[str]:
    """Put records in force, inside a transaction. Returns how many were `new` and `changed`."""
    sql = f"SELECT key, id, version, gone, fields FROM current_record WHERE {BY_KEYS}"
    keys = sorted({each.key for each in seen})
    in_force = {row[0]: _InForce(*row[1:]) for row in db.query_among(sql, (theme,), keys)}
    watched = watched_fields(db, theme)
    new_ids = db.new_ids("current_record", len(keys) - len(in_force))
    ids = iter(new_ids)
    states, changes, showings = [], [], []
    for each in seen:
        old = in_force.get(each.key) or _InForce(next(ids), 0, 1, "")
        change = _change(watched, old, each.fields)
        version = old.version + 1 if change else old.version
        in_force[each.key] = _InForce(old.id, version, 0, each.fields)
        states.append((old.id, theme, version, *each[:6], each.seen_at, each.seen_at))
        showings.append((each.clue_id, old.id, theme, each.crawl_id))
        if change:
            changes.append((change, old.id, version, *each[1:4], crawl_id))
    db.execute_many(
        f"""INSERT INTO current_record (
            id, theme, version, key, fields, url, seen_at, page_id, place, first_seen_at, changed_at
        ) VALUES ({placeholders(11)})
        ON CONFLICT (id) DO UPDATE SET
            changed_at = CASE WHEN current_record.version = excluded.version
                THEN current_record.changed_at ELSE excluded.changed_at END,
            version = excluded.version, gone = 0, fields = excluded.fields, url = excluded.url,
            page_id = excluded.page_id, place = excluded.place, seen_at = excluded.seen_at""",
        states,
    )
    db.execute_many(
        """INSERT INTO showing (clue_id, record_id, theme, crawl_id) VALUES (?, ?, ?, ?)
        ON CONFLICT (clue_id, record_id)
        DO UPDATE SET crawl_id = excluded.crawl_id, is_absent = 0""",
        showings,
    )
    if new_ids:
        merge_full_tiers(db, "current_record", "theme = ?", (theme,))
    if logs:
        _log(db, theme, changes)
    return Counter(change[0] for change in changes)


def record_ids(db: Database, theme: str, keys: Sequence[str]) -> dict[str, int]:
    return dict(
        db.query_among(f"SELECT key, id FROM current_record WHERE {BY_KEYS}", (theme,), keys)
    )


def retire(db: Database, theme: str, crawl_id: int, keys: Sequence[str]) -> int:
    """Mark records as gone, inside a transaction. Returns how many were in force."""
    sql = f"SELECT id, version + 1, fields, url FROM current_record WHERE gone = 0 AND {BY_KEYS}"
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
            theme, sequence, change, record_id, version, fields, url, changed_at, crawl_id
        ) VALUES ({placeholders(9)})""",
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
    text: int
    encoding: str
    fits: int
    fetched_at: int
    crawl_id: int
    clues: Sequence[FoundClue]
    # By their keys. A file is its url, name and digest.
    records: dict[str, Row]


def put_in_force(
    db: Database, theme: str, crawl_id: int, pages: Sequence[PageRow], *, logs: bool = True
) -> Counter[str]:
    """Put pages in force, inside a transaction. Counts `new` and `changed` records and `clues`."""
    ids = db.new_ids("theme_page", len(pages))
    db.execute_many(
        f"""INSERT INTO theme_page (id, {PAGE_COLUMNS}) VALUES ({placeholders(11)})
        ON CONFLICT (clue_id, number, key) DO UPDATE SET
            real_url = excluded.real_url, fits = excluded.fits,
            fetched_at = excluded.fetched_at, crawl_id = excluded.crawl_id""",
        ((page_id, *page[:-2]) for page_id, page in zip(ids, pages, strict=True)),
    )
    page_ids = {key: page_id for key, page_id, _ in stored_pages(db, [p[:3] for p in pages])}
    sightings = [
        Sighting(
            *(key, orjson.dumps(record).decode(), page.url, page.fetched_at),
            *(page_ids[page.key], place, page.clue_id, page.crawl_id),
        )
        for page in pages
        for place, (key, record) in enumerate(page.records.items())
    ]
    counts = publish(db, theme, crawl_id, sightings, logs=logs)
    counts["clues"] = add_found_clues(db, (clue for page in pages for clue in page.clues))
    return counts


def stored_pages(
    db: Database, places: Sequence[tuple[int, int, int]]
) -> list[tuple[int, int, int]]:
    """Return the key, id and text of those pages that exist. A place is key, clue and number."""
    found = []
    for start in range(0, len(places), _PAGES_AT_ONCE):
        some = places[start : start + _PAGES_AT_ONCE]
        rows = ", ".join(["(?, ?, ?)"] * len(some))
        found += db.query(
            f"""WITH wanted (key, clue_id, number) AS (VALUES {rows})
            SELECT p.key, p.id, p.text FROM wanted w CROSS JOIN theme_page p
            WHERE p.clue_id = w.clue_id AND p.number = w.number AND p.key = w.key""",
            [value for place in some for value in place],
        )
    return found


def add_found_clues(db: Database, clues: Iterable[FoundClue]) -> int:
    homes: dict[tuple[str, bool], dict[str, str]] = defaultdict(dict)
    for theme, url, home, renews in clues:
        homes[theme, renews].setdefault(url, home)
    return sum(
        add_clues(db, theme, found, renew=renews) for (theme, renews), found in homes.items()
    )
