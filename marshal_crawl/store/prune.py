"""Drop old runs, versions and rounds.

Each step deletes only what nothing refers to, so a kill does no harm.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from marshal_crawl.errors import BadInput
from marshal_crawl.model.limits import MB
from marshal_crawl.model.outcome import RESUMABLE, State
from marshal_crawl.model.times import DAY_MS, now_ms
from marshal_crawl.store.db.database import WHOLE_STORE, Database, writing_to
from marshal_crawl.store.packing import store_packed
from marshal_crawl.store.pages.expiry import PRUNED
from marshal_crawl.store.pages.holds import HELD_RUNS
from marshal_crawl.store.references import LATEST_VISITS, references_to


def _not_among(table: str, columns: str, others: str) -> str:
    """Return a condition like NOT IN, which would take quadratic time in a large store."""
    rest = f"SELECT {columns} FROM {table} EXCEPT SELECT * FROM ({others}) AS others"
    return f"({columns}) IN ({rest})"


_KEPT_CRAWLS = "SELECT id FROM theme_crawl"
_DIGEST = re.compile(r'"digest":"([0-9a-f]{32})"')
_DROP_CRAWL_ROWS = (
    # The version before a kept change stays, for the old values. So does each record's last.
    f"""DELETE FROM record_change WHERE crawl_id NOT IN ({_KEPT_CRAWLS}) AND EXISTS (
        SELECT 1 FROM record_change later
        WHERE later.record_id = record_change.record_id
            AND later.version = record_change.version + 1
            AND later.crawl_id NOT IN ({_KEPT_CRAWLS}))""",
    # What a replay reads stays.
    f"""DELETE FROM theme_page WHERE crawl_id NOT IN ({_KEPT_CRAWLS})
        AND NOT EXISTS (SELECT 1 FROM current_record r WHERE r.page_id = theme_page.id)
        AND EXISTS (SELECT 1 FROM theme_page later
            WHERE later.clue_id = theme_page.clue_id AND later.crawl_id > theme_page.crawl_id)""",
    "DELETE FROM round_step WHERE round_id NOT IN (SELECT id FROM round)",
)
_PRUNED_RUNS = f"SELECT id FROM run WHERE kept = {PRUNED}"
_SHOWN_VISITS = " UNION ".join(
    f"SELECT {column} FROM latest WHERE {column} IS NOT NULL" for column in LATEST_VISITS
)
_STAND_INS = f"""SELECT stand_in FROM visit
    WHERE stand_in IS NOT NULL AND run_id NOT IN ({_PRUNED_RUNS})"""
_LIVE_RUNS = f"""SELECT id FROM run WHERE kept <> {PRUNED}
    UNION SELECT run_id FROM visit WHERE id IN ({_SHOWN_VISITS} UNION {_STAND_INS})"""
_KEPT_VISITS = f"{_SHOWN_VISITS} UNION {_STAND_INS} UNION SELECT visit_id FROM baseline"
_LIVE_ASSETS = f"SELECT key FROM asset WHERE run_id IN ({_LIVE_RUNS})"
_USED_TRAILS = "SELECT parent_id, trail_key FROM visit"
_LAST_CHANGES = """SELECT max(c.id) FROM page_change c JOIN run n ON n.id = c.run_id
    GROUP BY n.site, n.variant, CASE WHEN c.pages IS NULL THEN c.url ELSE c.kind END"""
_DROP_RUN_ROWS = (
    f"""DELETE FROM baseline WHERE present = 0
        AND NOT EXISTS (SELECT 1 FROM reached WHERE reached.url_id = baseline.url_id)
        AND visit_id IN (SELECT id FROM visit WHERE run_id IN ({_PRUNED_RUNS}))""",
    f"""DELETE FROM visit WHERE run_id IN ({_PRUNED_RUNS})
        AND {_not_among("visit", "id", _KEPT_VISITS)}""",
    f"DELETE FROM held_page WHERE run_id IN ({_PRUNED_RUNS})",
    f"DELETE FROM latest_asset WHERE {_not_among('latest_asset', 'key', _LIVE_ASSETS)}",
    f"""DELETE FROM asset WHERE run_id NOT IN ({_LIVE_RUNS}) AND NOT EXISTS (
        SELECT 1 FROM latest_asset l WHERE l.key = asset.key AND l.run_id = asset.run_id)""",
    f"DELETE FROM trail WHERE {_not_among('trail', 'parent_id, key', _USED_TRAILS)}",
    # Each page's last entry stays, so that a reader who lags still arrives at the present.
    f"""DELETE FROM page_change WHERE coalesce(round_id, run_id) IN ({_PRUNED_RUNS})
        AND {_not_among("page_change", "id", _LAST_CHANGES)}""",
    *(
        f"""UPDATE page_change SET {column} = NULL WHERE {column} IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM visit WHERE visit.id = page_change.{column})"""
        for column in ("old_visit", "new_visit")
    ),
)


class PastRun(NamedTuple):
    id: int
    identity: str
    site: str
    is_query: bool
    state: str
    updated_at: int


@dataclass(frozen=True)
class Retention:
    """Decide which runs go. Given both an age and a count, a run must be past both."""

    older_than: int | None = None
    keep: int | None = None
    site: str | None = None

    def __post_init__(self) -> None:
        if self.older_than is None and self.keep is None:
            raise BadInput("Say what to prune: give older-than, keep or both.")

    def doomed(self, newest_first: Iterable[PastRun], now: int) -> list[int]:
        newer = Counter[str]()
        ids = []
        for run in newest_first:
            if self.site not in (None, run.site) or _may_go_on(run, now):
                continue
            kind = run.site if run.is_query else run.identity
            is_past_count = newer[kind] >= (self.keep or (0 if run.is_query else 1))
            if is_past_count and now - run.updated_at >= (self.older_than or -now):
                ids.append(run.id)
            # A run that failed must not push out the last one that worked.
            newer[kind] += run.state in (State.DONE, State.INCOMPLETE)
        return ids


def _may_go_on(run: PastRun, now: int) -> bool:
    if run.is_query:
        return run.state == State.RUNNING and now - run.updated_at < DAY_MS
    return run.state in RESUMABLE


def doomed_crawls(db: Database, retention: Retention) -> list[int]:
    return _doomed(db, retention, "SELECT id, theme, state, started_at FROM theme_crawl")


def doomed_rounds(db: Database, retention: Retention) -> list[int]:
    sql = "SELECT id, thread, state, coalesce(ended_at, started_at) FROM round"
    return _doomed(db, retention, sql)


def _doomed(db: Database, retention: Retention, select: str) -> list[int]:
    """Pick crawls or rounds. Only the newest of each owner can go on, and that always stays."""
    rows = db.query(f"{select} ORDER BY id DESC")
    worked = (State.DONE, State.INCOMPLETE)
    runs = (
        PastRun(run_id, owner, "", False, state if state in worked else State.FAILED, time)
        for run_id, owner, state, time in rows
    )
    return retention.doomed(runs, now_ms())


def prune_themes(db: Database, retention: Retention) -> tuple[int, int]:
    """Drop old crawls and rounds, and count them. The caller then drops the unused bodies."""
    if retention.site:
        return 0, 0
    with db.transaction():
        crawls, rounds = doomed_crawls(db, retention), doomed_rounds(db, retention)
        db.execute_many("DELETE FROM theme_crawl WHERE id = ?", [(n,) for n in crawls])
        db.execute_many("DELETE FROM round WHERE id = ?", [(n,) for n in rounds])
        for statement in _DROP_CRAWL_ROWS:
            db.execute(statement)
    return len(crawls), len(rounds)


def _attachments(db: Database) -> Iterator[tuple[bytes]]:
    """Yield the digests of the files of records that are in force, waiting or of a kept crawl."""
    for table, column, condition in (
        ("current_record", "fields", ""),
        ("record_change", "fields", f"AND crawl_id IN ({_KEPT_CRAWLS})"),
        ("staged_page", "records", ""),
    ):
        sql = f"""SELECT {column} FROM {table} WHERE {column} LIKE '%"digest":"%' {condition}"""
        for (text,) in db.query(sql):
            yield from ((bytes.fromhex(digest),) for digest in _DIGEST.findall(text))


class Pruned(NamedTuple):
    runs: int
    freed_bytes: int
    crawls: int = 0
    rounds: int = 0

    def summary(self) -> str:
        counts = {"run": self.runs, "crawl": self.crawls, "round": self.rounds}
        pruned = [f"{n:,} {noun}{'' if n == 1 else 's'}" for noun, n in counts.items() if n]
        freed = f"{self.freed_bytes / MB:,.1f} MB"
        return f"Pruned {', '.join(pruned) or '0 runs'}, and gave {freed} back."


def doomed_runs(db: Database, retention: Retention) -> list[int]:
    rows = db.query(
        f"""SELECT id, identity, site, is_query, state, updated_at FROM run
        WHERE kept <> {PRUNED} AND id NOT IN ({HELD_RUNS}) ORDER BY id DESC"""
    )
    return retention.doomed(map(PastRun._make, rows), now_ms())


@writing_to(WHOLE_STORE)
def prune(db: Database, retention: Retention) -> Pruned:
    size = db.size_bytes()
    with db.transaction():
        doomed = doomed_runs(db, retention)
        db.execute_many(f"UPDATE run SET kept = {PRUNED} WHERE id = ?", [(n,) for n in doomed])
    with db.transaction():
        for statement in _DROP_RUN_ROWS:
            db.execute(statement)
    crawls, rounds = prune_themes(db, retention)
    with db.transaction():
        _drop_unused(db)
    for write in db.release_space():
        db.retry_transaction(write)
    return Pruned(len(doomed), max(size - db.size_bytes(), 0), crawls, rounds)


def _drop_unused(db: Database) -> None:
    """Drop the responses, URLs and bodies that no row names."""
    db.execute("CREATE TEMP TABLE used (id BIGINT PRIMARY KEY)")
    is_used = "EXISTS (SELECT 1 FROM used WHERE used.id = {})".format
    for table in ("response", "url", "body"):
        db.execute("DELETE FROM used")
        for ids in references_to(table):
            db.execute(f"INSERT INTO used {ids} ON CONFLICT DO NOTHING")
        if table == "body":
            db.execute_many(
                "INSERT INTO used SELECT body_id FROM shared_body WHERE digest = ? "
                "ON CONFLICT DO NOTHING",
                set(_attachments(db)),
            )
            orphans = f"base_id IS NOT NULL AND {is_used('b.id')} AND NOT {is_used('b.base_id')}"
            for (body_id,) in db.query(f"SELECT id FROM body b WHERE {orphans}"):
                store_packed(db, body_id, None)
        db.execute(f"DELETE FROM {table} WHERE NOT {is_used(f'{table}.id')}")
    for table in ("body_part", "shared_body", "superseded"):
        db.execute(f"DELETE FROM {table} WHERE NOT {is_used(f'{table}.body_id')}")
    db.execute("DROP TABLE used")
