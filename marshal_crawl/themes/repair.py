"""Propose and apply the repair of a theme whose site was redesigned. Nothing is fetched."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from marshal_crawl.errors import BadInput, NotStored, RunFailed
from marshal_crawl.export.whole_file import WholeFile, writing
from marshal_crawl.extract.tree import ExtractionError
from marshal_crawl.model.spool import Spool
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.theme import Extraction, Field, FieldType
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.holds import standing_of
from marshal_crawl.store.themes.replay import pages_in_force, staged_pages
from marshal_crawl.store.themes.themes import stored_theme
from marshal_crawl.store.themes.versions import PageRow
from marshal_crawl.themes.infer.page import Page
from marshal_crawl.themes.infer.redesign import RedesignedPage, relearn
from marshal_crawl.themes.infer.spots import Sample
from marshal_crawl.themes.loader import load_theme
from marshal_crawl.themes.replay import Replayed, replay
from marshal_crawl.themes.writer import SINGLE_SELECTORS, edited_text, field_text

_MOST_PAGES = 24
_MOST_RECORDS = 5000
_EMPTY: tuple[object, ...] = (None, "", [])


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
    # Why each of its changes that may come from the edits, and not from the site, is in doubt.
    doubts: list[str]
    old_text: str
    new_text: str


def propose_repair(db: Database, folder: Path, name: str) -> Repair:
    """Return new selectors, learned from the records in force. Nothing is changed."""
    theme = load_theme(folder, name, fetches=False)
    stored_theme(db, name)
    old = theme.extraction
    pages = list(_redesigned_pages(db, name))
    new, lost = relearn(old, pages)
    text = (folder / f"{name}.toml").read_bytes().decode()
    mark = "\ufeff" * text.startswith("\ufeff")
    replayed = replay(db, replace(theme, extraction=new), dry_run=True)
    edited = mark + edited_text(text.removeprefix(mark), old, new)
    doubts = [] if lost else list(_doubts(old, new, pages, replayed.changes))
    return Repair(list(_edits(old, new)), lost, replayed, doubts, text, edited)


def apply_repair(
    db: Database, folder: Path, name: str, repair: Repair, *, force: bool = False
) -> Replayed:
    """Save the new selectors, and replay the stored pages unless a part of the theme is lost.

    A repair with doubts is refused, unless `force` is given.
    """
    if repair.doubts and not force:
        raise RunFailed(
            f"Nothing was saved: the redesign does not explain {len(repair.doubts):,} of the "
            f"changes. If they are right, run `theme repair {name} --write --force`."
        )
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
    in_force = Spool(each.row for each in pages_in_force(db, name))
    # The number of each page that fits, and its place in the spool.
    by_clue: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for at, row in enumerate(in_force):
        if row.fits:
            by_clue[row.clue_id].append((row.number, at))
    if not by_clue:
        raise NotStored(f"No page has fitted {name} yet, so there is nothing to learn from.")
    if standing_of(db, name).hold_reason is None:
        last = in_force[-1].crawl_id
        rows = (row for row in in_force if row.crawl_id == last)
    else:
        rows = (each.row for each in staged_pages(db, name))
    newest = Spool(row._replace(records={}) for row in rows if row.clue_id in by_clue)
    for row in islice(newest, None, None, len(newest) // _MOST_PAGES + 1):
        # A record may have moved to another page of its list.
        earlier = sorted(by_clue[row.clue_id], key=lambda p: (abs(p[0] - row.number), -p[1]))
        records = (record for _, at in earlier for record in in_force[at].records.values())
        same = in_force[earlier[0][1]] if earlier[0][0] == row.number else None
        own, before = (len(same.records), _page(db, same)) if same else (0, None)
        if page := _page(db, row):
            yield RedesignedPage(page, list(islice(records, _MOST_RECORDS)), own, before)


def _doubts(
    old: Extraction, new: Extraction, pages: Sequence[RedesignedPage], changes: Iterable[Row]
) -> Iterator[str]:
    """Describe the changes that look like the work of a wrong new selector."""
    moved = old.each != new.each
    edited = [each.name for each in new.fields if moved or each not in old.fields]
    known = [record for page in pages for record in page.records]
    usual = [name for name in edited if all(each.get(name) not in _EMPTY for each in known)]
    texts = [each for each in new.fields if each.type in (FieldType.TEXT, FieldType.URL)]
    befores = [Sample(page.before) for page in pages if page.before and moved]
    for change in changes:
        record = change["record"]
        filled = (each for each in record.values() if each not in _EMPTY)
        which = f"{str(next(filled, ''))[:60]!r} on {change['Url']}"
        if change["change"] == "changed":
            if lost := [n for n in edited if n in change["fields"] and record[n] in _EMPTY]:
                yield f"{which} would lose {', '.join(lost)}"
        elif change["change"] == "new":
            shown = [(f, record[f.name]) for f in texts if record[f.name] and not f.many]
            if lacking := [name for name in usual if record[name] in _EMPTY]:
                yield f"{which} would be new, with no {', '.join(lacking)}"
            elif shown and any(all(page.showing(*each) for each in shown) for page in befores):
                yield f"{which} would be new, though it was there before and was no record"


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
