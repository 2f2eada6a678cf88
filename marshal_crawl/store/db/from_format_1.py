"""Migrate a store of format 1. Nothing else knows that format.

Its tables are renamed to old_*, and emptied into those of format 2. All of it happens in the
caller's one transaction, so a kill or a full disk leaves the store as it was.
"""

import logging
import re
from collections.abc import Iterator
from time import monotonic
from typing import Any

from marshal_crawl.errors import StoreError
from marshal_crawl.model.limits import MB
from marshal_crawl.model.urls import key_of
from marshal_crawl.store import bodies
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.db.schema import create_tables, referring_columns, statements
from marshal_crawl.store.themes.tiers import LAST_TIER

logger = logging.getLogger(__name__)
_ROWS_AT_ONCE = 5000
_BODIES_AT_ONCE = 500
_REPORT_SECONDS = 5
# SQLite's log holds a copy of everything until the commit, and the file grows by one table.
_ROOM = 1.5

# Format 1 named a body by its digest, and a URL or a theme's page by a hash.
_MAPS = {
    "old_digest": "digest BLOB PRIMARY KEY, body_id BIGINT NOT NULL",
    "old_key": "key BIGINT PRIMARY KEY, url_id BIGINT NOT NULL",
}
_BODY = "(SELECT body_id FROM old_digest WHERE digest = o.{})".format
_URL = "(SELECT id FROM url WHERE url = o.{})".format
_KEYED_URL = "(SELECT url_id FROM old_key WHERE key = o.key)"
_PARENT = """(SELECT u.id FROM old_trail t JOIN url u ON u.url = t.parent_url
    WHERE t.key = o.trail_key)"""
_RECORD = "(SELECT id FROM old_current_record r WHERE r.theme = o.theme AND r.key = o.key)"
# The values of the new columns, from the old row `o`. All others are copied by name.
_NEW_COLUMNS = {
    "trail": {"parent_id": _URL("parent_url")},
    "visit": {"url_id": _URL("url"), "parent_id": _PARENT},
    "latest": {
        "url_id": _KEYED_URL,
        "status": "(SELECT status FROM response WHERE id = o.response_id)",
    },
    "baseline": {"url_id": _KEYED_URL},
    "reached": {"url_id": _KEYED_URL, "parent_id": _PARENT},
    "superseded": {"body_id": _BODY("digest"), "successor_id": _BODY("successor")},
    "clue": {"url_id": _URL("url")},
    "current_record": {
        "page_id": "(SELECT id FROM old_theme_page WHERE key = o.page_key)",
        "tier": str(LAST_TIER),
    },
    "showing": {"record_id": _RECORD},
    "theme_answer": {"tier": str(LAST_TIER)},
}
# Notes on what is no longer there: a pruned page that led to none, and a pruned body.
_STILL_KNOWN = {"reached": _KEYED_URL, "superseded": _BODY("digest"), "showing": _RECORD}
_LOOKED_UP = ("trail", "theme_page", "current_record", "page_file")
_NOT_COPIED = ("body", "packed_body", "page_file")


class Migration:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._tables = _names("TABLE")
        self._done = self._total = 0
        self._report_at = monotonic() + 1

    def run(self, views: dict[str, str]) -> None:
        db = self._db
        self._require_room()
        self._set_aside()
        create_tables(db)
        for name, columns in _MAPS.items():
            db.execute(f"CREATE TABLE {name} ({columns})")
        self._total = sum(db.scalar(f"SELECT count(*) FROM old_{t}") for t in self._tables)
        self._move_bodies()
        self._number_urls()
        for table in self._tables:
            if table not in _NOT_COPIED:
                self._copy(table)
            # The next table can take its room. On PostgreSQL, the old views still need it.
            if table not in _LOOKED_UP and not db.is_networked:
                db.execute(f"DROP TABLE old_{table}")
        self._index_shared_bodies()
        for name, select in views.items():
            self._replace_view(name, select)
        for table in (*_MAPS, *(f"old_{name}" for name in self._tables)):
            db.execute(f"DROP TABLE IF EXISTS {table}")
        self._analyze(", ".join(_names("TABLE", 2)))

    def _require_room(self) -> None:
        db = self._db
        free, needed = db.free_bytes(), int(db.size_bytes() * _ROOM) + MB
        if free is not None and free < needed:
            raise StoreError(
                f"{db.name} is of an earlier release. Upgrading it takes {needed // MB:,} MB for a "
                f"while, and its disk has {free // MB:,} MB free. It was left as it is. Make room, "
                "or move it to a larger disk, and run the same command again."
            )
        logger.warning(
            "Upgrading %s to store format 2. If this is stopped, nothing is lost.", db.name
        )

    def _set_aside(self) -> None:
        db = self._db
        if not db.is_networked:
            # Views, the user's own too, then go on naming the tables that they named.
            db.execute("PRAGMA legacy_alter_table = ON")
        for index in _names("INDEX"):
            db.execute(f"DROP INDEX {index}")
        for table in self._tables:
            db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")

    def _replace_view(self, name: str, select: str) -> None:
        db = self._db
        if not db.is_networked:
            db.execute(f"DROP VIEW IF EXISTS {name}")
            db.execute(f"CREATE VIEW {name} AS {select}")
            return
        # Dropping it would lose its grants and the views on it. To stay, it must only add columns.
        db.execute(f"CREATE TEMP VIEW wanted AS {select}")
        old, new = self._columns(name), self._columns("wanted")
        db.execute("DROP VIEW wanted")
        if new[: len(old)] != old:
            columns = ", ".join(f'"{column}"' for column in dict.fromkeys(old + new))
            select = f"SELECT {columns} FROM ({select}) AS reordered"
        db.execute(f"CREATE OR REPLACE VIEW {name} AS {select}")

    def _move_bodies(self) -> None:
        """Move them a few at a time, so that the new ones take the room of the old."""
        db = self._db
        db.execute("INSERT INTO old_digest SELECT digest, id FROM old_body ORDER BY digest")
        last = db.scalar("SELECT max(id) FROM old_body") or 0
        # Where a body was both plain and packed, the plain one counted.
        db.execute(
            f"""INSERT INTO old_digest SELECT digest, id + {last} FROM old_packed_body
            WHERE TRUE ORDER BY digest ON CONFLICT DO NOTHING"""
        )
        self._analyze("old_digest")
        for some in self._ranges("body", _BODIES_AT_ONCE):
            db.execute(
                f"""INSERT INTO body (id, digest, size, data) SELECT id, digest, length(data),
                    CASE WHEN length(data) <= {bodies.PART_BYTES} THEN data END
                FROM old_body o WHERE {some} ORDER BY id"""
            )
            large = f"SELECT id FROM old_body o WHERE {some} AND length(data) > {bodies.PART_BYTES}"
            for (body_id,) in db.query(large):
                data = db.scalar("SELECT data FROM old_body WHERE id = ?", (body_id,))
                bodies.make_plain(db, body_id, data)
            if not db.is_networked:
                db.execute(f"DELETE FROM old_body AS o WHERE {some}")
        for some in self._ranges("packed_body", _BODIES_AT_ONCE):
            rows = f"FROM old_packed_body o WHERE {some} AND {_BODY('digest')} > {last}"
            heads = db.query(f"SELECT id + {last}, substr(data, 1, 18) {rows}")
            db.execute(
                f"""INSERT INTO body (id, digest, size, chain, base_id, data)
                SELECT id + {last}, digest, 0, chain, {_BODY("base")}, data {rows} ORDER BY id"""
            )
            db.execute_many(
                "UPDATE body SET size = ? WHERE id = ?",
                [(bodies.unpacked_size(head), body_id) for body_id, head in heads],
            )
        self._continue_ids("body")

    def _number_urls(self) -> None:
        db = self._db
        add = "INSERT INTO url (url) SELECT {} WHERE {} ON CONFLICT DO NOTHING"
        for table in ("visit", "clue"):
            for some in self._ranges(table, counts=False):
                db.execute(add.format(f"url FROM old_{table} o", f"{some} ORDER BY id"))
        db.execute(add.format("parent_url FROM old_trail", "TRUE"))
        after = 0
        sql = f"SELECT id, url FROM url WHERE id > ? ORDER BY id LIMIT {_ROWS_AT_ONCE}"
        self._analyze("url")
        while rows := db.query(sql, (after,)):
            db.execute_many(
                "INSERT INTO old_key (key, url_id) VALUES (?, ?) ON CONFLICT DO NOTHING",
                sorted((key_of(url), url_id) for url_id, url in rows),
            )
            after = rows[-1][0]
            self._advance(0)
        # PostgreSQL could not store a NUL, so such a URL no longer gives its key.
        db.execute(
            f"""INSERT INTO old_key SELECT key, {_URL("url")} FROM old_visit o
            WHERE {_KEYED_URL} IS NULL ON CONFLICT DO NOTHING"""
        )
        self._analyze("old_key")

    def _copy(self, table: str) -> None:
        old, new = self._columns(f"old_{table}"), self._columns(table)
        values = {name: f"o.{name}" for name in old if name in new}
        values |= {c: _BODY(c) for t, c in referring_columns("body") if t == table and c in old}
        values |= _NEW_COLUMNS.get(table, {})
        known = f"AND {_STILL_KNOWN[table]} IS NOT NULL" if table in _STILL_KNOWN else ""
        for some in self._ranges(table):
            self._db.execute(
                f"""INSERT INTO {table} ({", ".join(values)}) SELECT {", ".join(values.values())}
                FROM old_{table} o WHERE {some} {known} {"ORDER BY o.id" * ("id" in old)}"""
            )
        if "id" in new:
            self._continue_ids(table)

    def _index_shared_bodies(self) -> None:
        for ids in (
            f"SELECT {_BODY('body')} FROM old_page_file o",
            "SELECT r.body FROM asset a JOIN response r ON r.id = a.response_id",
            "SELECT documents FROM visit",
            f"SELECT id FROM body WHERE size >= {bodies.SMALLEST_SHARED}",
        ):
            self._db.execute(
                f"""INSERT INTO shared_body (digest, body_id) SELECT digest, id FROM body
                WHERE id IN ({ids}) ORDER BY digest ON CONFLICT DO NOTHING"""
            )

    def _ranges(self, table: str, size: int = _ROWS_AT_ONCE, counts: bool = True) -> Iterator[str]:
        """Yield conditions on the old rows `o` that together take each of them once."""
        db = self._db
        if "id" not in self._columns(f"old_{table}"):
            yield "TRUE"
            self._advance(db.scalar(f"SELECT count(*) FROM old_{table}"))
            return
        sql = f"""SELECT max(id), count(*)
            FROM (SELECT id FROM old_{table} WHERE id > ? ORDER BY id LIMIT {size}) AS next_rows"""
        after: Any = -1
        while (found := db.query(sql, (after,))[0])[1]:
            yield f"o.id > {after} AND o.id <= {found[0]}"
            after = found[0]
            self._advance(found[1] if counts else 0)

    def _advance(self, rows: int) -> None:
        self._done += rows
        if monotonic() >= self._report_at:
            self._report_at = monotonic() + _REPORT_SECONDS
            logger.warning(
                "Upgrading the store: %s of %s rows.", f"{self._done:,}", f"{self._total:,}"
            )

    def _columns(self, table: str) -> list[str]:
        sql = "SELECT name FROM pragma_table_info(?)"
        if self._db.is_networked:
            sql = """SELECT attname FROM pg_attribute
                WHERE attrelid = to_regclass(?) AND attnum > 0 ORDER BY attnum"""
        return [name for (name,) in self._db.query(sql, (table,))]

    def _continue_ids(self, table: str) -> None:
        if self._db.is_networked:
            sequence = f"pg_get_serial_sequence('{table}', 'id')"
            self._db.query(
                f"SELECT setval({sequence}, coalesce(max(id), 0) + 1, false) FROM {table}"
            )

    def _analyze(self, table: str) -> None:
        if self._db.is_networked:
            self._db.execute(f"ANALYZE {table}")


def _names(kind: str, version: int = 1) -> list[str]:
    return re.findall(rf"CREATE (?:UNIQUE )?{kind} (\w+)", " ".join(statements(version)))
