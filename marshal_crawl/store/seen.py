"""What the walks of a list have met. An item is known only once its walk has finished.

A walk with a small depth vouches for nothing beyond it, so a deeper one does not rely on it.
"""

from collections.abc import Sequence

from marshal_crawl.store.database import Database

_WHOLE_LIST = 2**62


def known_marks(db: Database, clue_id: int, marks: Sequence[int], depth: int | None) -> set[int]:
    sql = "SELECT mark FROM seen WHERE clue_id = ? AND reach >= ? AND mark IN ({})"
    return {mark for (mark,) in db.query_among(sql, (clue_id, depth or _WHOLE_LIST), marks)}


def open_walk(db: Database, clue_id: int) -> None:
    """What an interrupted walk has left is not of this one."""
    sql = "UPDATE seen SET in_open_walk = 0 WHERE clue_id = ? AND in_open_walk = 1"
    db.execute(sql, (clue_id,))


def note_marks(db: Database, clue_id: int, marks: Sequence[int]) -> None:
    db.execute_many(
        """INSERT INTO seen (clue_id, mark, in_open_walk) VALUES (?, ?, 1)
        ON CONFLICT (clue_id, mark) DO UPDATE SET in_open_walk = 1""",
        ((clue_id, mark) for mark in marks),
    )


def finish_walks(db: Database, walks: Sequence[tuple[int, int | None]]) -> None:
    """Each is a clue and the depth that its walk was held to."""
    db.execute_many(
        "UPDATE seen SET reach = ?, in_open_walk = 0 WHERE clue_id = ? AND in_open_walk = 1",
        [(depth or _WHOLE_LIST, clue_id) for clue_id, depth in walks],
    )
