"""Drop the bookkeeping of finished runs: the URLs that they met and gave no row."""

from marshal_crawl.errors import NotStored
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.runs import UNFINISHED, Run

WHOLE, ROWS_ONLY, PRUNED = range(3)
RUNS_KEPT_WHOLE = 10


def expire_bookkeeping(db: Database, run: Run) -> None:
    """Expire that of the runs like this one: its site's queries, or the runs of its harvest."""
    column, value = ("site", run.site) if run.is_query else ("identity", run.identity)
    with db.transaction():
        runs = db.query(
            f"""SELECT id FROM run
            WHERE {column} = ? AND is_query = ? AND kept = {WHOLE} AND NOT {UNFINISHED}
            ORDER BY id DESC""",
            (value, int(run.is_query)),
        )
        for (run_id,) in runs[RUNS_KEPT_WHOLE - 1 :]:
            db.execute("DELETE FROM visit WHERE run_id = ? AND response_id IS NULL", (run_id,))
            db.execute(f"UPDATE run SET kept = {ROWS_ONLY} WHERE id = ?", (run_id,))


def how_much_is_kept(db: Database, run_id: int) -> int | None:
    kept: int | None = db.scalar("SELECT kept FROM run WHERE id = ?", (run_id,))
    return kept


def require_kept(db: Database, run_id: int, *, with_skipped: bool) -> None:
    kept = how_much_is_kept(db, run_id)
    if kept == PRUNED:
        raise NotStored(f"Run {run_id} has been pruned.")
    if kept == ROWS_ONLY and with_skipped:
        raise NotStored(
            f"The URLs that run {run_id} left out have expired: they are kept for the last "
            f"{RUNS_KEPT_WHOLE} runs of a harvest. Its rows can still be exported."
        )
