"""The walks that wait for their round to be judged. No view, export or log reads these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import orjson

from marshal_crawl.model.themes.clues import Finding
from marshal_crawl.store.db.database import Database, placeholders
from marshal_crawl.store.themes.clues import UNLISTED
from marshal_crawl.store.themes.versions import PAGE_COLUMNS, FoundClue, PageRow

_CLUES_AT_ONCE = 200
_PAGES_AT_ONCE = 200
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


@dataclass
class Staged:
    walk: Walk
    # As the clue's last released walk counted it. None unless that one fitted.
    left_out_before: int | None
    # Those of its pages that `pages_of` has given, and the keys of their records.
    pages: int = 0
    keys: set[str] = field(default_factory=set)
    # The keys of the records in force that earlier walks of the clue met.
    shown_before: set[str] = field(default_factory=set)

    @property
    def is_known(self) -> bool:
        return self.left_out_before is not None

    @property
    def absent(self) -> set[str]:
        """A record that has just lost a required field is still there."""
        walk = self.walk
        is_whole = walk.finding == Finding.WHOLE and walk.left_out <= (self.left_out_before or 0)
        return self.shown_before - self.keys if is_whole or walk.finding == Finding.GONE else set()


def stage_walks(db: Database, theme: str, walks: Sequence[Walk]) -> None:
    """Each takes the place of its clue's earlier one. An open one is a walk that begins."""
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
        shown = """SELECT s.clue_id, r.key, s.crawl_id
            FROM showing s JOIN current_record r ON r.id = s.record_id WHERE s.clue_id IN ({})"""
        for clue_id, key, crawl_id in db.query_among(shown, (), list(found)):
            if crawl_id != found[clue_id].walk.crawl_id:
                found[clue_id].shown_before.add(key)
        yield list(found.values())
        after = rows[-1][1]


def pages_of(db: Database, some: Sequence[Staged]) -> Iterator[list[PageRow]]:
    """Yield these walks' pages in batches, since a list may have any number."""
    walks = {each.walk.clue_id: each for each in some}
    sql = f"""SELECT {PAGE_COLUMNS}, clues, records FROM staged_page
        WHERE (clue_id, number) > (?, ?) AND clue_id IN ({{}})
        ORDER BY clue_id, number LIMIT {_PAGES_AT_ONCE}"""
    after = (0, 0)
    while rows := list(db.query_among(sql, after, list(walks))):
        pages = []
        for *row, clues, records in rows:
            row += [[FoundClue(*clue) for clue in orjson.loads(clues)], orjson.loads(records)]
            pages.append(page := PageRow(*row))
            walks[page.clue_id].pages += 1
            walks[page.clue_id].keys.update(page.records)
        yield pages
        after = (page.clue_id, page.number)


def move(db: Database, theme: str, source: Stage, target: Stage) -> None:
    sql = "UPDATE staged_walk SET stage = ? WHERE theme = ? AND stage = ?"
    db.execute(sql, (target.value, theme, source.value))


def set_aside(db: Database, theme: str) -> None:
    """The unjudged walks are kept from coming into force, and their clues are due again."""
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
    """What these did not meet may still be there."""
    sql = "UPDATE staged_walk SET finding = ? WHERE clue_id = ?"
    db.execute_many(sql, [(Finding.PART.value, clue_id) for clue_id in clue_ids])
