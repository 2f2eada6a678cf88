"""Keep the walks that wait for their round to be judged. No view, export or log reads these."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import orjson

from marshal_crawl.model.limits import KB
from marshal_crawl.model.themes.clues import Finding
from marshal_crawl.store.db.database import Database, placeholders
from marshal_crawl.store.themes.clues import UNLISTED
from marshal_crawl.store.themes.versions import PAGE_COLUMNS, FoundClue, PageRow

_CLUES_AT_ONCE = 200
_PAGES_AT_ONCE = 200
_RECORDS_AT_ONCE = 2000
_BYTES_AT_ONCE = 256 * KB
_KEY_BYTES = 16
_WALK_COLUMNS = "clue_id, crawl_id, finding, cut_at, left_out, failures, renewals"
_CLUES_AT = "SELECT clue_id FROM staged_walk WHERE theme = ? AND stage = ?"


class Stage(IntEnum):
    UNJUDGED = 0
    SET_ASIDE = 1
    RELEASED = 2


class Walk(NamedTuple):
    clue_id: int
    crawl_id: int
    finding: str
    cut_at: int | None
    left_out: int
    failures: int
    renewals: int


class KeySet(Set[str]):
    """Hold the keys of records in 16 bytes each, since a list may have millions."""

    def __init__(self, keys: Iterable[str] = ()) -> None:
        self._by_start: dict[str, bytearray] = defaultdict(bytearray)
        self._count = 0
        self.update(keys)

    def update(self, keys: Iterable[str]) -> None:
        for key in keys:
            if (data := bytes.fromhex(key)) not in (others := self._by_start[key[:3]]):
                others += data
                self._count += 1

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and bytes.fromhex(key) in self._by_start.get(key[:3], b"")

    def __iter__(self) -> Iterator[str]:
        for data in self._by_start.values():
            yield from data.hex(" ", _KEY_BYTES).split()

    def __len__(self) -> int:
        return self._count


@dataclass
class Staged:
    walk: Walk
    # As the clue's last released walk counted it. None unless that one fitted.
    left_out_before: int | None
    # Those of its pages that `pages_of` has given, and the keys of their records.
    pages: int = 0
    keys: KeySet = field(default_factory=KeySet)
    # The keys of the records in force that earlier walks of the clue met.
    shown_before: KeySet = field(default_factory=KeySet)

    @property
    def is_known(self) -> bool:
        return self.left_out_before is not None

    @property
    def absent(self) -> set[str]:
        """Return the keys that the walk missed. One that has just lost a required field is not."""
        walk = self.walk
        is_whole = walk.finding == Finding.WHOLE and walk.left_out <= (self.left_out_before or 0)
        if not is_whole and walk.finding != Finding.GONE:
            return set()
        return {key for key in self.shown_before if key not in self.keys}


def stage_walks(db: Database, theme: str, walks: Sequence[Walk]) -> None:
    """Stage walks in place of their clues' earlier ones. An open one is a walk that begins."""
    db.execute_many(
        "DELETE FROM staged_page WHERE clue_id = ? AND crawl_id <> ?",
        ((walk.clue_id, 0 if walk.finding == Finding.OPEN else walk.crawl_id) for walk in walks),
    )
    changes = ", ".join(f"{name} = excluded.{name}" for name in Walk._fields[1:])
    db.execute_many(
        f"""INSERT INTO staged_walk (theme, stage, {_WALK_COLUMNS}) VALUES ({placeholders(9)})
        ON CONFLICT (clue_id) DO UPDATE SET stage = excluded.stage, {changes}""",
        {walk.clue_id: (theme, Stage.UNJUDGED.value, *walk) for walk in walks}.values(),
    )


def stage_pages(db: Database, pages: Sequence[PageRow]) -> None:
    db.execute_many(
        f"INSERT INTO staged_page ({PAGE_COLUMNS}, clues, records) VALUES ({placeholders(12)})",
        (
            (*page[:-2], *(orjson.dumps(part, tuple).decode() for part in page[-2:]))
            for page in pages
        ),
    )


def has_staged(db: Database, theme: str, stage: Stage) -> bool:
    return db.scalar(f"{_CLUES_AT} LIMIT 1", (theme, stage.value)) is not None


def read_staged(db: Database, theme: str, stage: Stage) -> Iterator[list[Staged]]:
    """Yield the walks of a few clues at a time. `pages_of` reads their pages."""
    sql = f"""SELECT (SELECT left_out FROM fitting_clue f WHERE f.clue_id = w.clue_id),
            {_WALK_COLUMNS}
        FROM staged_walk w WHERE theme = ? AND stage = ? AND clue_id > ? ORDER BY clue_id LIMIT ?"""
    after = 0
    while rows := db.query(sql, (theme, stage.value, after, _CLUES_AT_ONCE)):
        found = {row[1]: Staged(Walk(*row[1:]), row[0]) for row in rows}
        yield (some := _with_showings(db, found))
        after = some[-1].walk.clue_id


def _with_showings(db: Database, walks: dict[int, Staged]) -> list[Staged]:
    """Note what their clues showed before. Where that is much, return only the first walks."""
    sql = f"""SELECT s.clue_id, s.record_id, s.crawl_id,
            (SELECT key FROM current_record WHERE id = s.record_id)
        FROM showing s WHERE s.record_id > ? AND s.clue_id IN ({{}})
        ORDER BY s.clue_id, s.record_id LIMIT {_RECORDS_AT_ONCE}"""
    clue_ids, after, last = list(walks), 0, max(walks)
    while rows := list(db.query_among(sql, (after,), clue_ids)):
        for clue_id, showings in groupby(rows, itemgetter(0)):
            staged = walks[clue_id]
            staged.shown_before.update(s[3] for s in showings if s[2] != staged.walk.crawl_id)
        if len(rows) < _RECORDS_AT_ONCE:
            break
        last, after = rows[-1][:2]
        clue_ids = [last]
    return [staged for clue_id, staged in walks.items() if clue_id <= last]


def pages_of(db: Database, some: Sequence[Staged]) -> Iterator[list[PageRow]]:
    """Yield these walks' pages in batches, since a list may have any number."""
    walks = {each.walk.clue_id: each for each in some}
    sizes = """SELECT clue_id, number, length(records) + length(clues) FROM staged_page
        WHERE clue_id IN ({}) ORDER BY clue_id, number"""
    sql = f"""SELECT {PAGE_COLUMNS}, clues, records FROM staged_page
        WHERE (clue_id, number) >= (?, ?) AND (clue_id, number) <= (?, ?) AND clue_id IN ({{}})
        ORDER BY clue_id, number"""
    for places in _batches(db.query_among(sizes, (), list(walks))):
        clue_ids = list({clue_id for clue_id, _ in places})
        pages = []
        for *row, clues, records in db.query_among(sql, (*places[0], *places[-1]), clue_ids):
            row += [[FoundClue(*clue) for clue in orjson.loads(clues)], orjson.loads(records)]
            pages.append(page := PageRow(*row))
            walks[page.clue_id].pages += 1
            walks[page.clue_id].keys.update(page.records)
        yield pages


def _batches(pages: Iterable[tuple[int, ...]]) -> Iterator[list[tuple[int, int]]]:
    """Group the pages, each a clue, a number and a size, and yield their clues and numbers."""
    places, total = [], 0
    for clue_id, number, size in pages:
        places.append((clue_id, number))
        total += size
        if total > _BYTES_AT_ONCE or len(places) == _PAGES_AT_ONCE:
            yield places
            places, total = [], 0
    if places:
        yield places


def move(db: Database, theme: str, source: Stage, target: Stage) -> None:
    sql = "UPDATE staged_walk SET stage = ? WHERE theme = ? AND stage = ?"
    db.execute(sql, (target.value, theme, source.value))


def set_aside(db: Database, theme: str) -> None:
    """Keep the unjudged walks from coming into force, and make their clues due again."""
    db.execute(
        f"""UPDATE clue SET state = CASE WHEN state IN ('extracted', 'gone') THEN 'start'
                ELSE state END,
            waiting_since = coalesce(waiting_since, ended_at, 0), retry_at = NULL
        WHERE listing < {UNLISTED} AND id IN ({_CLUES_AT})""",
        (theme, Stage.UNJUDGED.value),
    )
    move(db, theme, Stage.UNJUDGED, Stage.SET_ASIDE)


def drop_stage(db: Database, theme: str, stage: Stage) -> None:
    db.execute(f"DELETE FROM staged_page WHERE clue_id IN ({_CLUES_AT})", (theme, stage.value))
    db.execute("DELETE FROM staged_walk WHERE theme = ? AND stage = ?", (theme, stage.value))


def drop_walks(db: Database, clue_ids: Sequence[int]) -> None:
    for table in ("staged_page", "staged_walk"):
        db.execute_many(f"DELETE FROM {table} WHERE clue_id = ?", [(n,) for n in clue_ids])


def doubt_walks(db: Database, clue_ids: Sequence[int]) -> None:
    """Mark these walks as partial: what they did not meet may still be there."""
    sql = "UPDATE staged_walk SET finding = ? WHERE clue_id = ?"
    db.execute_many(sql, [(Finding.PART.value, clue_id) for clue_id in clue_ids])
