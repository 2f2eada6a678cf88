"""Describe a theme's held round: its pages at fault, and what accepting it would remove."""

from collections.abc import Iterator
from typing import NamedTuple

from marshal_crawl.crawl.notices import NoticeFinder
from marshal_crawl.model.tables import Row
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes import holds
from marshal_crawl.store.themes.staging import Stage, Staged, pages_of, read_staged
from marshal_crawl.store.themes.themes import watched_fields
from marshal_crawl.themes.judge import LAPSES, add_changed

_RECORDS_SHOWN = 5


class HeldClue(NamedTuple):
    url: str
    cause: str
    # The first few of its records in force, and of those that the held round read.
    in_force: list[Row]
    held: list[Row]


def clues_at_fault(db: Database, theme: str) -> Iterator[HeldClue]:
    """Yield the clues for which the round is held, each with its cause."""
    notices = set(_notice_clues(db, theme))
    emptied = holds.standing_of(db, theme).emptied
    for some in read_staged(db, theme, Stage.SET_ASIDE):
        for each in some:
            held: list[Row] = []
            empty: set[str] = set()
            for page in (page for pages in pages_of(db, [each]) for page in pages):
                held += list(page.records.values())[: _RECORDS_SHOWN - len(held)]
                for record in page.records.values():
                    empty.update(name for name in emptied if record.get(name) in (None, "", []))
            url, error = holds.clue_fault(db, each.walk.clue_id)
            if cause := _cause(each, error, each.walk.clue_id in notices, sorted(empty)):
                keys = sorted(each.absent or each.shown_before)[:_RECORDS_SHOWN]
                in_force = [record for _, record in holds.records_in_force(db, theme, keys)]
                yield HeldClue(url, cause, in_force, held)


def keys_to_go(db: Database, theme: str) -> list[str]:
    """Return the keys of the records that accepting the round makes gone.

    `holds.records_in_force` gives their fields.
    """
    missed_by: dict[str, set[int]] = {}
    for each in _held_walks(db, theme):
        for key in each.absent:
            missed_by.setdefault(key, set()).add(each.walk.clue_id)
    # A record stays if it has moved to another clue, or if another still shows it.
    for each in _held_walks(db, theme) if missed_by else ():
        for key in each.keys:
            missed_by.pop(key, None)
    for key, clue_id in holds.clues_showing(db, theme, list(missed_by)):
        if clue_id not in missed_by.get(key, ()):
            missed_by.pop(key, None)
    return sorted(missed_by)


def _held_walks(db: Database, theme: str) -> Iterator[Staged]:
    for some in read_staged(db, theme, Stage.SET_ASIDE):
        for _ in pages_of(db, some):
            pass
        yield from some


def _notice_clues(db: Database, theme: str) -> list[int]:
    finder, watched = NoticeFinder(), watched_fields(db, theme)
    for some in read_staged(db, theme, Stage.SET_ASIDE):
        for pages in pages_of(db, some):
            add_changed(db, theme, watched, finder, {s.walk.clue_id: s for s in some}, pages)
    return list(finder.notice_pages())


def _cause(staged: Staged, error: str | None, is_notice: bool, empty: list[str]) -> str | None:
    if lapse := LAPSES.get(staged.walk.finding):
        return error or f"Its pages {lapse}"
    if is_notice:
        return "It gives the same record as other pages that used to differ"
    if empty:
        return f"It leaves {', '.join(empty)} empty"
    absent = len(staged.absent)
    return f"It no longer shows {absent:,} of its records" if absent else None
