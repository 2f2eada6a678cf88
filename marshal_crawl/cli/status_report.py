"""Print what `status` shows: harvests, threads, clues and workers."""

from marshal_crawl.cli.terminal import print_table, printable
from marshal_crawl.model.outcome import State
from marshal_crawl.model.times import local_iso
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.holds import held_runs
from marshal_crawl.store.pages.runs import present_state, recent_runs
from marshal_crawl.store.schedule.notices import first_waiting, set_aside_lately, waiting_counts
from marshal_crawl.store.schedule.rounds import StoredRound, steps_of
from marshal_crawl.store.themes.clues import clue_counts, clue_errors
from marshal_crawl.store.themes.holds import all_holds
from marshal_crawl.store.threads import StoredThread, all_threads, has_scheduler, present_round
from marshal_crawl.store.workers.workers import STANDBY, living_workers

_CLUE_STATES = ("start", "extracted", "unknownschema", "failed", "gone")
_ERRORS_SHOWN = 3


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
    held = {run.id: run for run in held_runs(db)}
    for run in ({run.id: run for run in runs} | held).values():
        is_over = run.outcome.state is State.HELD and run.id not in held
        if message := "It was held, until a later round." if is_over else run.outcome.message:
            print(f"Run {run.id}: {printable(message)}")


def print_threads(db: Database) -> None:
    threads = [(thread, present_round(db, thread.name)) for thread in all_threads(db)]
    if not threads:
        return
    is_served = has_scheduler(db)
    print()
    print_table(
        ("Thread", "Timing", "Round", "State", "Started", "Next", "Failures in a row"),
        (
            (
                thread.name,
                thread.timing,
                *_last(db, last),
                _next(thread, is_served),
                thread.failures,
            )
            for thread, last in threads
        ),
    )
    for thread, last in threads:
        for note in filter(None, (last and last.message, thread.problem)):
            print(printable(f"{thread.name}: {note}"))
    for name, count in waiting_counts(db).items():
        print(printable(f"{name}: messages that wait to be sent: {count:,}."))
    for each in first_waiting(db):
        if each.cause:
            print(printable(f"{each.thread}: notify number {each.target + 1}: {each.cause}."))
    refused = set_aside_lately(db)
    for (name, target), newest in {(each.thread, each.target): each for each in refused}.items():
        count = sum((each.thread, each.target) == (name, target) for each in refused)
        print(
            printable(
                f"{name}: notify number {target + 1}: messages refused and set aside: {count:,}. "
                f'The last is "{newest.notice.title}": {newest.cause}.'
            )
        )
    if not is_served:
        print("No scheduler is running on this store.")


def print_clues(db: Database) -> None:
    counts = sorted(clue_counts(db).items())
    if not counts:
        return
    print()
    print_table(
        ("Theme", *_CLUE_STATES),
        ((theme, *(count[state] for state in _CLUE_STATES)) for theme, count in counts),
    )
    for hold in all_holds(db):
        since = local_iso(hold.held_at)
        print(printable(f"{hold.theme}: a round is held since {since}: {hold.reason}."))
    for theme, _ in counts:
        for url, state, error in clue_errors(db, theme, _ERRORS_SHOWN):
            print(printable(f"{theme}: {url} is {state}: {error}"))


def _last(db: Database, last: StoredRound | None) -> tuple[object, ...]:
    if last is None:
        return None, None, None
    steps = steps_of(db, last.id) if last.is_unfinished else []
    state = f"{last.state} ({steps[-1].title})" if steps else last.state
    return last.id, state, local_iso(last.started_at)


def _next(thread: StoredThread, is_served: bool) -> str | None:
    if thread.requested:
        return "requested"
    return local_iso(thread.next_at) if thread.next_at and is_served else None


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
