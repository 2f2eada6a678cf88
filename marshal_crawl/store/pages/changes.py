"""Keep the log of pages' changes. Cursors follow commit order, so a reader misses no entry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

import orjson

from marshal_crawl.extract.ignored import Ignored
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.db.counters import count_at_commit, last_number
from marshal_crawl.store.db.database import Database, placeholders
from marshal_crawl.store.pages.expiry import PRUNED
from marshal_crawl.store.pages.runs import Run

_COUNTER = "page_change"
_CHANGES_AT_ONCE = 500
_TEMPLATES_REMEMBERED = 50
_SELECT = """SELECT c.id, c.run_id, n.site, n.account, c.found_at, c.kind, c.url, c.title,
    c.status, c.old_visit, c.new_visit, c.blocks, c.pages"""


class Kind(StrEnum):
    NEW = auto()
    CHANGED = auto()
    GONE = auto()
    TEMPLATE = auto()
    # The site's `ignore` options are new.
    IGNORED = auto()
    # A variant has come, gone or changed with another page.
    VARIANT = auto()


# Only the search index reads the other kinds.
_IS_REPORTED = f"c.kind NOT IN ('{Kind.IGNORED}', '{Kind.VARIANT}')"


class Found(NamedTuple):
    kind: Kind
    url: str
    title: str | None
    status: int | None
    old_visit: int | None
    new_visit: int | None
    blocks: Sequence[int] = ()
    pages: int | None = None


class PageChange(NamedTuple):
    cursor: int
    run_id: int
    site: str
    account: str | None
    found_at: int
    kind: str
    url: str
    title: str | None
    # None for a page that is gone because a complete walk did not meet it.
    status: int | None
    # None where there is no such version, or no longer.
    old_visit: int | None
    new_visit: int | None
    # See the table's columns.
    blocks: str | None
    pages: int | None


@dataclass(frozen=True)
class ChangeFilter:
    site: str | None = None
    run_id: int | None = None
    since: int | None = None
    # Leaves out what was fetched with credentials.
    public_only: bool = False
    for_index: bool = False
    url: str | None = None


def log_changes(db: Database, run: Run, found: Sequence[Found]) -> None:
    if not found:
        return
    common = (run.id, None if run.is_query else run.id, now_ms())
    count_at_commit(db, _COUNTER, len(found))
    db.execute_last(
        f"""INSERT INTO page_change (
            id, run_id, round_id, found_at, kind, url, title, status, old_visit, new_visit,
            blocks, pages
        ) VALUES ((SELECT value FROM counter WHERE name = '{_COUNTER}') + ?, {placeholders(11)})""",
        [
            (n, *common, each.kind.value, *each[1:6], _as_json(each.blocks), each.pages)
            for n, each in enumerate(found, 1 - len(found))
        ],
    )


def _as_json(blocks: Sequence[int]) -> str | None:
    return orjson.dumps(blocks).decode() if blocks else None


def reported_templates(db: Database, run: Run) -> list[tuple[int, set[int]]]:
    """Return the blocks of the last changes of this site's template, and when each run began."""
    sql = f"""SELECT n.started_at, c.blocks FROM page_change c JOIN run n ON n.id = c.run_id
        WHERE c.pages IS NOT NULL AND c.blocks IS NOT NULL AND n.site || '' = ? AND n.variant = ?
        ORDER BY c.id DESC LIMIT {_TEMPLATES_REMEMBERED}"""
    rows = db.query(sql, (run.site, run.variant))
    return [(started_at, set(orjson.loads(blocks))) for started_at, blocks in rows]


def ignored_in_force(db: Database, site: str, account: str | None) -> Ignored:
    """Return what is ignored by the last harvest that changed it."""
    sql = """SELECT n.description FROM page_change c JOIN run n ON n.id = c.run_id
        WHERE c.pages IS NOT NULL AND c.kind = ? AND n.site || '' = ?
            AND coalesce(n.account, '') = ? ORDER BY c.id DESC LIMIT 1"""
    description = db.scalar(sql, (Kind.IGNORED.value, site, account or ""))
    return Ignored.of(orjson.loads(description or "{}"))


def log_ignored(db: Database, run: Run) -> None:
    """Note that a harvest has other `ignore` options than the site had."""
    if Ignored.of(run.description) != ignored_in_force(db, run.site, run.account):
        log_changes(db, run, [Found(Kind.IGNORED, run.url, None, None, None, None, pages=0)])


def adopt_from_queries(db: Database, run: Run) -> None:
    """Put into a harvest's report the changes that queries found before it."""
    db.execute(
        """UPDATE page_change SET round_id = ? WHERE round_id IS NULL
        AND run_id IN (SELECT id FROM run WHERE site = ? AND variant = ?)""",
        (run.id, run.site, run.variant),
    )


def end_of_log(db: Database) -> int:
    """Return the highest cursor ever given out, pruned or not."""
    return last_number(db, _COUNTER)


def reported_cursor(db: Database, site: str) -> int:
    """Return where a reader stands who has seen all that the site's harvests have reported."""
    sql = """SELECT c.id FROM page_change c JOIN run n ON n.id = c.run_id
        WHERE n.site || '' = ? AND coalesce(c.round_id, 0) > 0 ORDER BY c.id DESC LIMIT 1"""
    return db.scalar(sql, (site,)) or 0


def newest_run_id(db: Database, wanted: ChangeFilter, *, with_queries: bool) -> int | None:
    conditions = ["site = ?"]
    conditions += [] if with_queries else ["is_query = 0"]
    conditions += ["account IS NULL"] if wanted.public_only else []
    sql = f"SELECT id FROM run WHERE {' AND '.join(conditions)} ORDER BY id DESC LIMIT 1"
    run_id: int | None = db.scalar(sql, (wanted.site,))
    return run_id


def _from(wanted: ChangeFilter, kind: str = "") -> tuple[str, list[object]]:
    given = {
        "n.site || '' = ?": wanted.site,
        "c.round_id = ?": wanted.run_id,
        "c.found_at >= ?": wanted.since,
        "coalesce(n.account, '') = ?": "" if wanted.public_only else None,
        "c.pages IS NULL AND c.url = ?": wanted.url,
        "c.kind = ?": kind or None,
    }
    given = {condition: value for condition, value in given.items() if value is not None}
    where = " AND ".join([*given, "1 = 1" if wanted.for_index else _IS_REPORTED])
    return f"FROM page_change c JOIN run n ON n.id = c.run_id WHERE {where}", list(given.values())


def read_changes(db: Database, wanted: ChangeFilter, after: int = 0) -> Iterator[PageChange]:
    """Yield the log from behind the cursor `after`, the oldest first."""
    source, values = _from(wanted)
    sql = f"{_SELECT} {source} AND c.id > ? ORDER BY c.id LIMIT {_CHANGES_AT_ONCE}"
    while rows := db.query(sql, [*values, after]):
        yield from map(PageChange._make, rows)
        after = rows[-1][0]


def by_interest(column: str) -> str:
    """Return SQL that sorts kinds of change as a reader wants them: the edits first."""
    order = (Kind.CHANGED, Kind.TEMPLATE, Kind.GONE, Kind.NEW)
    cases = " ".join(f"WHEN '{kind}' THEN {place}" for place, kind in enumerate(order))
    return f"CASE {column} {cases} END"


def edits_first(
    db: Database, wanted: ChangeFilter, kind: str, first: int, count: int
) -> list[PageChange]:
    """Return some changes in the order for a reader. One page's come the newest first."""
    source, values = _from(wanted, kind)
    order = "c.id DESC" if wanted.url else f"{by_interest('c.kind')}, c.run_id DESC, c.id"
    sql = f"""{_SELECT} FROM page_change c JOIN run n ON n.id = c.run_id
        WHERE c.id IN (SELECT c.id {source} ORDER BY {order} LIMIT ? OFFSET ?) ORDER BY {order}"""
    return list(map(PageChange._make, db.query(sql, [*values, count, first])))


def count_by_kind(db: Database, wanted: ChangeFilter) -> dict[str, int]:
    source, values = _from(wanted)
    return dict(db.query(f"SELECT c.kind, count(*) {source} GROUP BY c.kind", values))


def last_run_with_changes(db: Database, run: Run, *, public_only: bool) -> int | None:
    """Return the id of this run if it reports changes, or else of the site's last one before it."""
    sql = f"""SELECT n.id FROM run n WHERE n.site = ? AND n.id <= ? AND n.kept <> {PRUNED}
        {"AND n.account IS NULL" if public_only else ""}
        AND EXISTS (SELECT 1 FROM page_change c WHERE c.round_id = n.id AND {_IS_REPORTED})
        ORDER BY n.id DESC LIMIT 1"""
    run_id: int | None = db.scalar(sql, (run.site, run.id))
    return run_id


def count_changes(db: Database, run_id: int) -> dict[str, int]:
    return count_by_kind(db, ChangeFilter(run_id=run_id))
