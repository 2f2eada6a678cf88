"""What `status` prints of harvests."""

from marshal_crawl.cli.tabular import print_table, printable
from marshal_crawl.model.times import local_iso
from marshal_crawl.store.database import Database
from marshal_crawl.store.runs import present_state, recent_runs


def print_runs(db: Database, count: int) -> None:
    runs = recent_runs(db, count)
    if not runs:
        print("No harvests yet.")
        return
    print_table(
        ("Run", "State", "Started", "Pages", "Errors", "Left out", "Url"),
        (
            (
                run.id,
                present_state(db, run),
                local_iso(run.started_at),
                run.outcome.pages,
                run.outcome.errors,
                run.outcome.skipped.total(),
                run.url,
            )
            for run in runs
        ),
    )
    for run in runs:
        if run.outcome.message:
            print(f"Run {run.id}: {printable(run.outcome.message)}")
