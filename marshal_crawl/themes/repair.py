"""Propose and apply the repair of a theme whose site was redesigned. Nothing is fetched."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from marshal_crawl.errors import BadInput, NotStored
from marshal_crawl.export.whole_file import WholeFile, writing
from marshal_crawl.extract.tree import ExtractionError
from marshal_crawl.model.themes.theme import Extraction, Field
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.holds import standing_of
from marshal_crawl.store.themes.replay import pages_in_force, staged_pages
from marshal_crawl.store.themes.themes import stored_theme
from marshal_crawl.store.themes.versions import PageRow
from marshal_crawl.themes.infer.page import Page
from marshal_crawl.themes.infer.redesign import RedesignedPage, relearn
from marshal_crawl.themes.loader import load_theme
from marshal_crawl.themes.replay import Replayed, replay
from marshal_crawl.themes.writer import SINGLE_SELECTORS, edited_text, field_text

_MOST_PAGES = 24
_MOST_RECORDS = 5000


class Edit(NamedTuple):
    """A part of the theme, such as `each` or a field, as its file has it and as it would."""

    part: str
    old: str
    new: str


@dataclass(frozen=True)
class Repair:
    edits: list[Edit]
    # The parts that no longer work, and for which no new selector gives the known values.
    lost: list[str]
    # What a replay with the edits would do.
    replayed: Replayed
    old_text: str
    new_text: str


def propose_repair(db: Database, folder: Path, name: str) -> Repair:
    """Return new selectors, learned from the records in force. Nothing is changed."""
    theme = load_theme(folder, name, fetches=False)
    stored_theme(db, name)
    old = theme.extraction
    new, lost = relearn(old, list(_redesigned_pages(db, name)))
    text = (folder / f"{name}.toml").read_bytes().decode()
    mark = "\ufeff" * text.startswith("\ufeff")
    replayed = replay(db, replace(theme, extraction=new), dry_run=True)
    edited = mark + edited_text(text.removeprefix(mark), old, new)
    return Repair(list(_edits(old, new)), lost, replayed, text, edited)


def apply_repair(db: Database, folder: Path, name: str, repair: Repair) -> Replayed:
    """Save the new selectors, and replay the stored pages unless a part of the theme is lost."""
    path = folder / f"{name}.toml"
    with writing(path):
        if path.read_bytes().decode(errors="replace") != repair.old_text:
            raise BadInput(f"{path} has changed meanwhile. Ask for the repair again.")
        if repair.edits:
            file = WholeFile(path)
            try:
                file.stream.write(repair.new_text.encode())
                file.commit()
            finally:
                file.discard()
    if repair.lost:
        return repair.replayed
    return replay(db, load_theme(folder, name, fetches=False))


def _redesigned_pages(db: Database, name: str) -> Iterator[RedesignedPage]:
    """Yield some pages of the held round, or else of the last crawl, with what they gave before."""
    in_force = [each.row for each in pages_in_force(db, name)]
    by_clue: dict[int, list[PageRow]] = defaultdict(list)
    for row in reversed(in_force):
        if row.fits:
            by_clue[row.clue_id].append(row)
    if not by_clue:
        raise NotStored(f"No page has fitted {name} yet, so there is nothing to learn from.")
    if standing_of(db, name).hold_reason is None:
        newest = [row for row in in_force if row.crawl_id == in_force[-1].crawl_id]
    else:
        newest = [each.row for each in staged_pages(db, name)]
    newest = [row for row in newest if row.clue_id in by_clue]
    for row in newest[:: len(newest) // _MOST_PAGES + 1]:
        # A record may have moved to another page of its list.
        earlier = sorted(by_clue[row.clue_id], key=lambda each: abs(each.number - row.number))
        records = [record for each in earlier for record in each.records.values()]
        before = _page(db, earlier[0]) if earlier[0].number == row.number else None
        if page := _page(db, row):
            yield RedesignedPage(page, records[:_MOST_RECORDS], before)


def _page(db: Database, row: PageRow) -> Page | None:
    with suppress(ExtractionError):
        return Page(read_body(db, row.text), row.real_url, row.encoding)
    return None


def _edits(old: Extraction, new: Extraction) -> Iterator[Edit]:
    for before, after in zip(_parts(old), _parts(new), strict=True):
        if before != after:
            yield Edit(before.name, field_text(before), field_text(after))


def _parts(extraction: Extraction) -> list[Field]:
    singles = ((name, getattr(extraction, name)) for name in SINGLE_SELECTORS)
    return [
        *(Field(name, selector) for name, selector in singles if selector),
        *extraction.fields,
        *(Field(r.field.name, r.field.selector, regex=r.field.regex) for r in extraction.clues),
    ]
