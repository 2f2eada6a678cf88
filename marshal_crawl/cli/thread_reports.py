"""What `status` prints of threads and clues."""

from marshal_crawl.cli.tabular import print_table, printable
from marshal_crawl.model.times import local_iso
from marshal_crawl.store.clues import clue_counts, clue_errors
from marshal_crawl.store.database import Database
from marshal_crawl.store.holds import all_holds
from marshal_crawl.store.notices import first_waiting, waiting_counts
from marshal_crawl.store.rounds import StoredRound, steps_of
from marshal_crawl.store.threads import StoredThread, all_threads, has_scheduler, present_round

_CLUE_STATES = ("start", "extracted", "unknownschema", "failed")
_ERRORS_SHOWN = 3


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
