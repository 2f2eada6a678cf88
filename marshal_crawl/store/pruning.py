"""Dropping old runs. Each step deletes only what nothing refers to, so a kill does no harm."""

from typing import NamedTuple

from marshal_crawl.model.limits import MB
from marshal_crawl.model.retention import PastRun, Retention
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.database import Database
from marshal_crawl.store.expiry import PRUNED
from marshal_crawl.store.packing import store_packed
from marshal_crawl.store.references import LATEST_VISITS, all_references
from marshal_crawl.store.theme_pruning import prune_themes

_PRUNED_RUNS = f"SELECT id FROM run WHERE kept = {PRUNED}"
_SHOWN_VISITS = " UNION ".join(
    f"SELECT {column} FROM latest WHERE {column} IS NOT NULL" for column in LATEST_VISITS
)
_LIVE_RUNS = f"""SELECT id FROM run WHERE kept <> {PRUNED}
    UNION SELECT run_id FROM visit WHERE id IN ({_SHOWN_VISITS})"""
_DROP_ROWS = (
    f"""DELETE FROM baseline WHERE present = 0 AND key NOT IN (SELECT key FROM reached)
        AND visit_id IN (SELECT id FROM visit WHERE run_id IN ({_PRUNED_RUNS}))""",
    f"""DELETE FROM visit WHERE run_id IN ({_PRUNED_RUNS})
        AND id NOT IN ({_SHOWN_VISITS} UNION SELECT visit_id FROM baseline)""",
    f"""DELETE FROM latest_asset
        WHERE key NOT IN (SELECT key FROM asset WHERE run_id IN ({_LIVE_RUNS}))""",
    f"""DELETE FROM asset WHERE run_id NOT IN ({_LIVE_RUNS}) AND NOT EXISTS (
        SELECT 1 FROM latest_asset l WHERE l.key = asset.key AND l.run_id = asset.run_id)""",
    """DELETE FROM response WHERE id NOT IN (
        SELECT response_id FROM visit WHERE response_id IS NOT NULL
        UNION SELECT response_id FROM asset)""",
    """DELETE FROM trail WHERE key NOT IN (
        SELECT trail_key FROM visit WHERE trail_key IS NOT NULL
        UNION SELECT trail_key FROM reached WHERE trail_key IS NOT NULL)""",
    # Each page's last entry stays, so that a reader who lags still arrives at the present.
    f"""DELETE FROM page_change WHERE coalesce(round_id, run_id) IN ({_PRUNED_RUNS}) AND id NOT IN (
        SELECT max(c.id) FROM page_change c JOIN run n ON n.id = c.run_id
        GROUP BY n.site, n.variant, c.url)""",
    *(
        f"UPDATE page_change SET {column} = NULL WHERE {column} NOT IN (SELECT id FROM visit)"
        for column in ("old_visit", "new_visit")
    ),
)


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
        WHERE kept <> {PRUNED} ORDER BY id DESC"""
    )
    return retention.doomed(map(PastRun._make, rows), now_ms())


def prune(db: Database, retention: Retention) -> Pruned:
    size = db.size_bytes()
    with db.transaction():
        doomed = doomed_runs(db, retention)
        db.execute_many(f"UPDATE run SET kept = {PRUNED} WHERE id = ?", [(n,) for n in doomed])
    with db.transaction():
        for statement in _DROP_ROWS:
            db.execute(statement)
    crawls, rounds = prune_themes(db, retention)
    with db.transaction():
        _drop_bodies(db)
    for _ in db.release_space():
        pass
    return Pruned(len(doomed), max(size - db.size_bytes(), 0), crawls, rounds)


def _drop_bodies(db: Database) -> None:
    in_use = " UNION ".join(all_references())
    db.execute("DELETE FROM packed_body WHERE digest IN (SELECT digest FROM body)")
    orphans = (
        f"SELECT digest FROM packed_body WHERE digest IN ({in_use}) AND base NOT IN ({in_use})"
    )
    for (digest,) in db.query(f"{orphans} AND base IS NOT NULL"):
        store_packed(db, digest, read_body(db, digest), None)
    for table in ("body", "packed_body", "superseded"):
        db.execute(f"DELETE FROM {table} WHERE digest NOT IN ({in_use})")
