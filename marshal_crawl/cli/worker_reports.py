"""What `status` prints of workers."""

from marshal_crawl.cli.tabular import print_table
from marshal_crawl.model.times import local_iso
from marshal_crawl.store.database import Database
from marshal_crawl.store.workers import STANDBY, living_workers


def print_workers(db: Database) -> None:
    workers = living_workers(db)
    busy = {worker.process for worker in workers if worker.work != STANDBY}
    shown = [each for each in workers if each.work != STANDBY or each.process not in busy]
    if shown:
        print()
        print_table(
            ("Worker", "Machine", "Process", "Since", "Pages", "Work"),
            ((w.id, w.machine, w.pid, local_iso(w.started_at), w.pages, w.title) for w in shown),
        )
