"""Bring the index up to the store's change logs."""

from collections.abc import Callable, Iterator
from time import monotonic

from tantivy import IndexWriter

from marshal_crawl.model.limits import MB
from marshal_crawl.model.urls import key_of
from marshal_crawl.search.documents import document
from marshal_crawl.search.index import IndexFolder, Marks, MemoryIndex, commit, remove
from marshal_crawl.search.pages import feed_pages
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.db.space import require_space
from marshal_crawl.store.search.index import (
    Mark,
    RecordLog,
    has_mark,
    index_requests,
    last_page_change,
    record_entries,
)

_HEAP_BYTES = 128 * MB
# One keeps pace with the Python that feeds it, and leaves fewer segments to search.
_THREADS = 1
_COMMIT_SECONDS = 5


def is_current(db: Database, folder: IndexFolder) -> bool:
    marks = folder.marks()
    return not _logs_behind(db, marks) and is_of_store(db, marks)


def _logs_behind(db: Database, marks: Marks) -> list[RecordLog | None]:
    """Return the queue: themes as far as indexing was asked for, and pages always."""
    wanted = [*index_requests(db).items(), (None, last_page_change(db))]
    return [log for log, end in wanted if end > marks.get(log, Mark()).sequence]


def is_of_store(db: Database, marks: Marks) -> bool:
    """Tell whether the index is of this store, and not of a deleted one or a later state."""
    return all(has_mark(db, log, mark) for log, mark in marks.items())


def catch_up(
    db: Database,
    folder: IndexFolder,
    *,
    rebuild: bool = False,
    may_go_on: Callable[[], bool] = lambda: True,
) -> None:
    """Index what is new. The caller holds the folder's lock. A kill loses a few seconds' work."""
    marks = folder.marks()
    if rebuild or not marks or not is_of_store(db, marks):
        folder.start_anew()
        marks = {}
    if not (logs := _logs_behind(db, marks)):
        return
    require_space(db)
    writer = folder.open().writer(_HEAP_BYTES, _THREADS)
    try:
        due = monotonic() + _COMMIT_SECONDS
        for log, mark in _feed(db, folder, writer, logs, marks):
            marks[log] = mark
            if not may_go_on():
                break
            if monotonic() > due:
                commit(writer, marks)
                due = monotonic() + _COMMIT_SECONDS
        commit(writer, marks)
    finally:
        # This also gives up tantivy's own lock.
        writer.wait_merging_threads()


def index_in_memory(db: Database, also: list[RecordLog]) -> MemoryIndex:
    """Index all that the folder would hold, and these logs, without writing to any disk."""
    memory, marks = MemoryIndex(db), Marks()
    writer = memory.index.writer(_HEAP_BYTES, _THREADS)
    marks.update(
        _feed(db, memory, writer, list(dict.fromkeys([*_logs_behind(db, {}), *also])), marks)
    )
    commit(writer, marks)
    return memory


def _feed(
    db: Database,
    folder: IndexFolder,
    writer: IndexWriter,
    logs: list[RecordLog | None],
    marks: Marks,
) -> Iterator[tuple[RecordLog | None, Mark]]:
    for log in logs:
        after = marks.get(log, Mark()).sequence
        if log is None:
            steps = feed_pages(db, folder, writer, marks.get(log, Mark()))
        else:
            # A store that uploads to its own server has each record in two logs.
            has_twin = RecordLog(log.theme, not log.is_uploaded) in marks
            steps = _feed_records(db, writer, log, after, has_twin)
        yield from ((log, mark) for mark in steps)


def _feed_records(
    db: Database, writer: IndexWriter, log: RecordLog, after: int, has_twin: bool
) -> Iterator[Mark]:
    theme = log.theme
    while entries := record_entries(db, log, after):
        made = []
        for _, _, key, gone, url, fields, is_first, own_id in entries:
            # tantivy indexes ascending numbers much faster than hashes.
            identity = own_id or key_of(f"{theme}/{key}")
            if has_twin or not is_first:
                remove(writer, identity)
                # It may have been uploaded before this store had it.
                if own_id and (has_twin or log.is_uploaded):
                    remove(writer, key_of(f"{theme}/{key}"))
            if not gone:
                made.append(document(identity, theme, url, fields))
        # In a burst, since waking tantivy's thread for each one is costly.
        for each in made:
            writer.add_json(each)
        after = entries[-1][0]
        yield Mark(after, entries[-1][1])
