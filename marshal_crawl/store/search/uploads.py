"""Store the records that a search server is sent, and read them as a table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import orjson

from marshal_crawl.model.tables import Column, Row, Table
from marshal_crawl.model.themes.theme import URL_COLUMN
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.db.database import Database, placeholders
from marshal_crawl.store.db.space import require_space


class Uploaded(NamedTuple):
    key: str
    version: int
    fetched_at: int
    gone: int
    url: str
    # A JSON object.
    fields: str


def open_theme(db: Database, theme: str, is_private: bool, fields: Iterable[str]) -> None:
    """Record an uploaded theme.

    A theme that was once private stays so, since records of that time may remain.
    """
    with db.transaction():
        db.execute(
            """INSERT INTO uploaded_theme (name, is_private) VALUES (?, ?) ON CONFLICT (name)
            DO UPDATE SET is_private = uploaded_theme.is_private | excluded.is_private""",
            (theme, int(is_private)),
        )
        db.execute_many(
            "INSERT INTO uploaded_field (theme, name) VALUES (?, ?) ON CONFLICT DO NOTHING",
            [(theme, name) for name in fields],
        )


def store_uploaded(db: Database, theme: str, records: Sequence[Uploaded]) -> Counter[str]:
    """Returns how many were `stored`, `unchanged` and `outdated`."""
    require_space(db)
    counts, rows, now = Counter[str](), [], now_ms()
    with db.transaction():
        sequence = db.scalar("SELECT last_change FROM uploaded_theme WHERE name = ?", (theme,))
        sql = f"""SELECT {", ".join(Uploaded._fields)} FROM uploaded_record
            WHERE theme = ? AND key IN ({{}})"""
        found = db.query_among(sql, (theme,), [record.key for record in records])
        known = {row[0]: Uploaded._make(row) for row in found}
        for record in records:
            old = known.get(record.key)
            counts[verdict := _verdict(old, record)] += 1
            if verdict == "stored":
                known[record.key] = record
                sequence += 1
                rows.append((theme, *record, sequence, now, int(old is None)))
        columns = [*Uploaded._fields[1:], "sequence", "stored_at", "is_first"]
        db.execute_many(
            f"""INSERT INTO uploaded_record (theme, key, {", ".join(columns)})
            VALUES ({placeholders(2 + len(columns))}) ON CONFLICT (theme, key)
            DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in columns)}""",
            rows,
        )
        db.execute("UPDATE uploaded_theme SET last_change = ? WHERE name = ?", (sequence, theme))
    return counts


def _verdict(old: Uploaded | None, new: Uploaded) -> str:
    if old is None or new.version > old.version:
        return "stored"
    if (new.gone, new.url, new.fields) == (old.gone, old.url, old.fields):
        return "unchanged"
    if new.version < old.version:
        return "outdated"
    # A field that is not watched changes within a version, and in a replay within one fetch.
    return "stored" if new.fetched_at >= old.fetched_at else "unchanged"


def has_receipt(db: Database, name: str) -> bool:
    return db.scalar("SELECT 1 FROM receipt WHERE name = ?", (name,)) is not None


def add_receipt(db: Database, name: str) -> None:
    with db.transaction():
        db.execute("INSERT INTO receipt (name) VALUES (?) ON CONFLICT DO NOTHING", (name,))


def uploaded_table(db: Database, theme: str) -> Table:
    """Describe an uploaded theme. Result files carry no types, so every column is text."""
    sql = "SELECT name FROM uploaded_field WHERE theme = ? ORDER BY name"
    names = dict.fromkeys([*(name for (name,) in db.query(sql, (theme,))), URL_COLUMN])
    return Table(theme, tuple(map(Column, names)))


def count_uploaded(db: Database, theme: str) -> int:
    sql = "SELECT count(*) FROM uploaded_record WHERE theme = ? AND gone = 0"
    return int(db.scalar(sql, (theme,)))


def read_uploaded(db: Database, theme: str, after: int) -> Iterator[tuple[int, Row]]:
    """Yield each record with its cursor, in the order of arrival.

    It has the fields that it came with.
    """
    sql = """SELECT sequence, fields, url FROM uploaded_record
        WHERE theme = ? AND sequence > ? AND gone = 0 ORDER BY sequence LIMIT 500"""
    while rows := db.query(sql, (theme, after)):
        for sequence, fields, url in rows:
            yield sequence, {URL_COLUMN: url, **orjson.loads(fields)}
        after = rows[-1][0]
