"""Bring released walks into force. After a kill, the same calls carry on."""

from collections import Counter
from collections.abc import Iterator, Sequence

from marshal_crawl.model.themes.clues import EXTRACTED, Finding
from marshal_crawl.model.times import now_ms
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes import clues
from marshal_crawl.store.themes.staging import (
    Stage,
    Staged,
    drop_walks,
    has_staged,
    pages_of,
    read_staged,
)
from marshal_crawl.store.themes.versions import put_in_force, record_ids, retire

_RECORDS_AT_ONCE = 2000
_ABSENT = "SELECT record_id FROM showing WHERE theme = ? AND is_absent = 1"
_LAPSED = (Finding.MISFIT, Finding.REFUSED, Finding.GONE)


def release(db: Database, theme: str, crawl_id: int) -> Iterator[Counter[str]]:
    """Bring all into force, and yield the counts of each short transaction."""
    while is_under_way(db, theme):
        yield db.retry_transaction(lambda: release_some(db, theme, crawl_id))


def release_some(db: Database, theme: str, crawl_id: int) -> Counter[str]:
    """Do the next part of a release inside a transaction, and return its counts."""
    some = next(read_staged(db, theme, Stage.RELEASED), None)
    # Last, since a record may have moved to a clue that was released later.
    if some is None:
        return Counter(gone=_retire_absentees(db, theme, crawl_id))
    counts = Counter[str]()
    for pages in pages_of(db, some):
        counts += put_in_force(db, theme, crawl_id, pages)
    absent = [(each.walk.clue_id, key) for each in some for key in each.absent]
    ids = record_ids(db, theme, [key for _, key in absent])
    db.execute_many(
        "UPDATE showing SET is_absent = 1 WHERE clue_id = ? AND record_id = ?",
        [(clue_id, ids[key]) for clue_id, key in absent],
    )
    _note_walks(db, theme, some)
    drop_walks(db, [each.walk.clue_id for each in some])
    return counts


def is_under_way(db: Database, theme: str) -> bool:
    return has_staged(db, theme, Stage.RELEASED) or _has_absentees(db, theme)


def _has_absentees(db: Database, theme: str) -> bool:
    return db.scalar(f"{_ABSENT} LIMIT 1", (theme,)) is not None


def _retire_absentees(db: Database, theme: str, crawl_id: int) -> int:
    ids = sorted({n for (n,) in db.query(f"{_ABSENT} LIMIT ?", (theme, _RECORDS_AT_ONCE))})
    sql = "DELETE FROM showing WHERE record_id = ? AND is_absent = 1"
    db.execute_many(sql, [(n,) for n in ids])
    sql = """SELECT key FROM current_record r
        WHERE NOT EXISTS (SELECT 1 FROM showing WHERE record_id = r.id) AND id IN ({})"""
    return retire(db, theme, crawl_id, [key for (key,) in db.query_among(sql, (), ids)])


def _note_walks(db: Database, theme: str, some: Sequence[Staged]) -> None:
    walks = [each.walk for each in some]
    extracted = [walk for walk in walks if walk.finding in EXTRACTED]
    note_fitting(db, theme, [(walk.clue_id, walk.left_out) for walk in extracted])
    db.execute_many(
        "DELETE FROM fitting_clue WHERE clue_id = ?",
        [(walk.clue_id,) for walk in walks if walk.finding in _LAPSED],
    )
    # Only now, or dupRatio would keep the next round from what a held one had met.
    clues.finish_walks(db, [(walk.clue_id, walk.cut_at) for walk in extracted])


def note_fitting(db: Database, theme: str, clues: Sequence[tuple[int, int]]) -> None:
    db.execute_many(
        """INSERT INTO fitting_clue (theme, clue_id, left_out) VALUES (?, ?, ?)
        ON CONFLICT (clue_id) DO UPDATE SET left_out = excluded.left_out""",
        [(theme, *clue) for clue in clues],
    )


def end_accepted_clues(db: Database, theme: str) -> None:
    """End the held clues as their walks had, unless they were renewed since."""
    sql = """UPDATE clue SET {}, waiting_since = NULL WHERE id IN (
        SELECT w.clue_id FROM staged_walk w JOIN clue c ON c.id = w.clue_id
        WHERE w.theme = ? AND w.stage = ? AND w.renewals = c.renewals AND w.finding IN (?, ?))"""
    place = (theme, Stage.SET_ASIDE.value)
    db.execute(sql.format("state = 'extracted'"), (*place, *map(str, EXTRACTED)))
    db.execute(sql.format("retry_at = ?"), (now_ms(), *place, *[Finding.MISFIT.value] * 2))
    db.execute(sql.format("state = 'failed'"), (*place, *[Finding.REFUSED.value] * 2))
    db.execute(sql.format("state = 'gone'"), (*place, *[Finding.GONE.value] * 2))
