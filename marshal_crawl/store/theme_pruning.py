"""Dropping old versions of records, the pages that they came from, and old rounds."""

import re

from marshal_crawl.model.outcome import State
from marshal_crawl.model.retention import PastRun, Retention
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.database import Database

_KEPT_CRAWLS = "SELECT id FROM theme_crawl"
_DIGEST = re.compile(r'"digest":"([0-9a-f]{32})"')
_DROP_ROWS = (
    # The version before a kept change stays, for the old values. So does each record's last.
    f"""DELETE FROM record_change WHERE crawl_id NOT IN ({_KEPT_CRAWLS}) AND EXISTS (
        SELECT 1 FROM record_change later
        WHERE later.record_id = record_change.record_id
            AND later.version = record_change.version + 1
            AND later.crawl_id NOT IN ({_KEPT_CRAWLS}))""",
    # What a replay reads stays.
    f"""DELETE FROM theme_page WHERE crawl_id NOT IN ({_KEPT_CRAWLS})
        AND NOT EXISTS (SELECT 1 FROM current_record r WHERE r.page_key = theme_page.key)
        AND EXISTS (SELECT 1 FROM theme_page later
            WHERE later.clue_id = theme_page.clue_id AND later.crawl_id > theme_page.crawl_id)""",
    "DELETE FROM round_step WHERE round_id NOT IN (SELECT id FROM round)",
)


def doomed_crawls(db: Database, retention: Retention) -> list[int]:
    return _doomed(db, retention, "SELECT id, theme, state, started_at FROM theme_crawl")


def doomed_rounds(db: Database, retention: Retention) -> list[int]:
    sql = "SELECT id, thread, state, coalesce(ended_at, started_at) FROM round"
    return _doomed(db, retention, sql)


def _doomed(db: Database, retention: Retention, select: str) -> list[int]:
    """They belong to no site. Only the newest of each owner can go on, and that always stays."""
    rows = db.query(f"{select} ORDER BY id DESC")
    worked = (State.DONE, State.INCOMPLETE)
    runs = (
        PastRun(run_id, owner, "", False, state if state in worked else State.FAILED, time)
        for run_id, owner, state, time in rows
    )
    return retention.doomed(runs, now_ms())


def prune_themes(db: Database, retention: Retention) -> tuple[int, int]:
    """Returns how many crawls and rounds went. The caller then drops the unused bodies."""
    if retention.site:
        return 0, 0
    with db.transaction():
        crawls, rounds = doomed_crawls(db, retention), doomed_rounds(db, retention)
        db.execute_many("DELETE FROM theme_crawl WHERE id = ?", [(n,) for n in crawls])
        db.execute_many("DELETE FROM round WHERE id = ?", [(n,) for n in rounds])
        for statement in _DROP_ROWS:
            db.execute(statement)
    with db.transaction():
        _drop_files(db)
    return len(crawls), len(rounds)


def _drop_files(db: Database) -> None:
    """An attachment stays while a record that is in force, waiting or of a kept crawl has it."""
    named: set[tuple[int, bytes]] = set()
    sources = (
        "SELECT page_key, fields FROM current_record WHERE page_key",
        f"""SELECT page_key, fields FROM record_change
            WHERE crawl_id IN ({_KEPT_CRAWLS}) AND page_key""",
        "SELECT key, records FROM staged_page WHERE key",
    )
    for source in sources:
        for page_key, text in db.query(f"{source} IN (SELECT page_key FROM page_file)"):
            named.update((page_key, bytes.fromhex(digest)) for digest in _DIGEST.findall(text))
    unused = set(db.query("SELECT page_key, body FROM page_file")) - named
    db.execute_many("DELETE FROM page_file WHERE page_key = ? AND body = ?", unused)
