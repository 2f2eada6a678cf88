"""Describe a theme's held round: its pages at fault, and what accepting it would remove."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import orjson

from marshal_crawl.changes.records import old_and_new
from marshal_crawl.crawl.notices import NoticeFinder
from marshal_crawl.model.tables import Row
from marshal_crawl.store.db.connect import in_thread
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes import holds
from marshal_crawl.store.themes.staging import Stage, Staged, pages_of, read_staged
from marshal_crawl.store.themes.themes import watched_fields
from marshal_crawl.themes.judge import LAPSES, add_changed

_RECORDS_SHOWN = 5
_CLUES_SUMMARIZED = 100


class HeldClue(NamedTuple):
    url: str
    cause: str
    # The first few of its records in force, and of those that the held round read.
    in_force: list[Row]
    held: list[Row]
    # If those are the same records: each held one, with the old and new values that differ.
    pairs: list[tuple[Row, Row]]


class HeldRound(NamedTuple):
    # How many clues are at fault, and the first of them.
    faults: int
    clues: list[HeldClue]
    # How many records accepting the round makes gone, and the first of them.
    going: int
    to_go: list[Row]


def held_round(db: Database, theme: str) -> HeldRound:
    """Return the summary that the crawl left, or else make one, which reads the whole round."""
    if stored := holds.stored_summary(db, theme):
        found = HeldRound._make(orjson.loads(stored))
        return found._replace(clues=list(map(HeldClue._make, found.clues)))
    clues, going = clues_at_fault(db, theme), keys_to_go(db, theme)
    first = list(islice(clues, _CLUES_SUMMARIZED))
    to_go = [record for _, record in holds.records_in_force(db, theme, going[: 2 * _RECORDS_SHOWN])]
    return HeldRound(len(first) + sum(1 for _ in clues), first, len(going), to_go)


async def summarize_hold(db: Database, theme: str) -> None:
    """Store the summary, to spare each reader of the held round a pass over all of its pages."""
    summary = orjson.dumps(await in_thread(db, lambda own: held_round(own, theme)), tuple)
    await db.write(lambda: holds.save_summary(db, theme, summary))


def clues_at_fault(db: Database, theme: str) -> Iterator[HeldClue]:
    """Yield the clues for which the round is held, each with its cause."""
    notices = set(_notice_clues(db, theme))
    emptied, watched = holds.standing_of(db, theme).emptied, watched_fields(db, theme)
    for some in read_staged(db, theme, Stage.SET_ASIDE):
        for each in some:
            first: dict[str, Row] = {}
            emptied_ones: dict[str, Row] = {}
            empty: set[str] = set()
            for page in (page for pages in pages_of(db, [each]) for page in pages):
                for key, record in page.records.items():
                    lacking = [name for name in emptied if record.get(name) in (None, "", [])]
                    empty.update(lacking)
                    if len(kept := emptied_ones if lacking else first) < _RECORDS_SHOWN:
                        kept[key] = record
            url, error = holds.clue_fault(db, each.walk.clue_id)
            if cause := _cause(each, error, each.walk.clue_id in notices, sorted(empty)):
                held = emptied_ones or first
                is_paired = each.walk.finding not in LAPSES and (empty or not each.absent)
                keys = [key for key in held if is_paired and key in each.shown_before]
                keys = keys or sorted(each.absent or each.shown_before)[:_RECORDS_SHOWN]
                old = dict(holds.records_in_force(db, theme, keys))
                pairs = [
                    (new, old_and_new(watched, old[key], new))
                    for key, new in held.items()
                    if is_paired and key in old
                ]
                yield HeldClue(url, cause, list(old.values()), list(held.values()), pairs)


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
