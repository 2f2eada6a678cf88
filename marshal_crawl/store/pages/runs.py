"""Keep the record of each run."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

import orjson

from marshal_crawl.errors import NotStored
from marshal_crawl.model.job import Job
from marshal_crawl.model.options import Options
from marshal_crawl.model.outcome import RESUMABLE, Outcome, State
from marshal_crawl.model.times import now_ms
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.db.database import Database, Lock

# A query is never resumed.
UNFINISHED = "(state = '{}' OR (is_query = 0 AND state IN ({})))".format(
    State.RUNNING, ", ".join(f"'{state}'" for state in RESUMABLE)
)
_SELECT = """
    SELECT id, identity, is_query, url, site, account, description, started_at, updated_at,
        labelled, discovered, state, message, pages, errors, skipped, variant, is_recrawl
    FROM run"""


def variant_of(job: Job) -> int:
    description, agent = job.description, job.options.user_agent
    # The default names our version, and an upgrade must not make every page new.
    traits = [job.account, description["header"], None if agent == Options.user_agent else agent]
    # The user's code may change a stored page's title, text and links.
    code = [*filter(None, [job.spider]), *job.pipelines]
    return key_of(json.dumps([*traits, bool(description.get("javascript")), *code]))


@dataclass(frozen=True)
class Run:
    id: int
    identity: str
    is_query: bool
    url: str
    site: str
    account: str | None
    description: dict[str, Any]
    started_at: int
    updated_at: int
    labelled: int
    discovered: int
    outcome: Outcome
    variant: int
    is_recrawl: bool


def _read(row: tuple[Any, ...]) -> Run:
    run_id, identity, is_query, url, site, account, description, started, updated = row[:9]
    labelled, discovered, state, message, pages, errors, skipped, variant, is_recrawl = row[9:]
    counts = Counter(orjson.loads(skipped))
    outcome = Outcome(State(state), message, None, run_id, pages, errors, counts)
    known = (run_id, identity, bool(is_query), url, site, account, orjson.loads(description))
    return Run(*known, started, updated, labelled, discovered, outcome, variant, bool(is_recrawl))


def get_run(db: Database, run_id: int) -> Run:
    rows = db.query(f"{_SELECT} WHERE id = ?", (run_id,)) if 0 < run_id < 2**63 else []
    if not rows:
        raise NotStored(f"There is no run {run_id}. `marshal-crawl status` lists the runs.")
    return _read(rows[0])


def recent_runs(
    db: Database, count: int, site: str | None = None, *, before: int = 0, public_only: bool = False
) -> list[Run]:
    """Return runs other than queries, the newest first. `before` is an id, or 0 for no bound."""
    given = {name: value for name, value in (("site = ?", site), ("id < ?", before)) if value}
    conditions = ["is_query = 0", *given, *(["account IS NULL"] if public_only else [])]
    sql = f"{_SELECT} WHERE {' AND '.join(conditions)} ORDER BY id DESC LIMIT ?"
    return [_read(row) for row in db.query(sql, [*given.values(), count])]


def newest_run_of_each_site(db: Database) -> list[Run]:
    newest = "SELECT max(id) FROM run WHERE is_query = 0 GROUP BY site"
    return [_read(row) for row in db.query(f"{_SELECT} WHERE id IN ({newest}) ORDER BY id")]


def unfinished_run(db: Database, identity: str) -> Run | None:
    sql = f"{_SELECT} WHERE identity = ? AND is_query = 0 ORDER BY id DESC LIMIT 1"
    runs = [_read(row) for row in db.query(sql, (identity,))]
    return runs[0] if runs and runs[0].outcome.state in RESUMABLE else None


def create_run(db: Database, job: Job, is_query: bool) -> Run:
    with db.transaction():
        [run_id] = db.new_ids("run", 1)
        now = now_ms()
        description = orjson.dumps(job.description).decode()
        what = (job.identity, int(is_query), job.url, job.site.name, job.account, description)
        db.execute(
            """INSERT INTO run (
                id, identity, is_query, url, site, account, description, state, started_at,
                updated_at, variant, is_recrawl
            ) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (
                run_id,
                *what,
                State.RUNNING.value,
                now,
                now,
                variant_of(job),
                int(_has_earlier_rows(db, job)),
            ),
        )
        return get_run(db, run_id)


def _has_earlier_rows(db: Database, job: Job) -> bool:
    sql = f"""SELECT 1 FROM run WHERE site = ? AND coalesce(account, '') = ?
        AND pages > 0 AND state <> '{State.FAILED}' LIMIT 1"""
    return db.scalar(sql, (job.site.name, job.account or "")) is not None


def save_progress(db: Database, outcome: Outcome, labelled: int, discovered: int) -> None:
    counts = (outcome.pages, outcome.errors, orjson.dumps(dict(outcome.skipped)).decode())
    db.execute(
        """UPDATE run SET labelled = ?, discovered = ?, pages = ?, errors = ?, skipped = ?,
            updated_at = ? WHERE id = ?""",
        (labelled, discovered, *counts, now_ms(), outcome.run_id),
    )


def set_state(db: Database, run_id: int, state: State, message: str | None = None) -> None:
    db.execute("UPDATE run SET state = ?, message = ? WHERE id = ?", (state.value, message, run_id))


def harvest_lock(db: Database, identity: str) -> Lock:
    return db.lock(f"harvest {identity}")


def present_state(db: Database, run: Run) -> State:
    """Return a run's state. A killed one still says that it is running, so its lock is asked."""
    if run.outcome.state is not State.RUNNING or run.is_query:
        return run.outcome.state
    if harvest_lock(db, run.identity).is_taken():
        return State.RUNNING
    state = get_run(db, run.id).outcome.state
    return State.INTERRUPTED if state is State.RUNNING else state


def scope_of(site: str) -> str:
    """Return the name under which all that write a site's runs and pages take turns."""
    return f"site {site}"
