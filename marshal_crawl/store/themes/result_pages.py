"""Read a theme's records by the page on which each was last seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from marshal_crawl.model.tables import Column, Row
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.records import shaped
from marshal_crawl.store.themes.themes import stored_theme

_CLUES_AT_ONCE = 200


class Item(NamedTuple):
    key: str
    version: int
    gone: bool
    # A file is its url, name and digest.
    fields: Row


class Place(NamedTuple):
    clue_id: int
    clue_url: str
    number: int


@dataclass(frozen=True)
class ResultPage:
    theme: str
    clue_id: int
    clue_url: str
    number: int
    real_url: str
    fetched_at: int
    items: list[Item]


def read_result_pages(db: Database, theme: str) -> Iterator[ResultPage]:
    """Yield a theme's result pages. Each record is on exactly one."""
    columns = stored_theme(db, theme).table.columns[:-1]
    for clue_id, url in _clues(db, theme):
        for number in _page_numbers(db, clue_id):
            if page := read_result_page(db, theme, columns, Place(clue_id, url, number)):
                yield page


def read_result_page(
    db: Database, theme: str, columns: tuple[Column, ...], place: Place
) -> ResultPage | None:
    rows = db.query(
        """SELECT p.real_url, p.fetched_at, r.key, r.version, r.gone, r.fields
        FROM theme_page p LEFT JOIN current_record r ON r.page_id = p.id
        WHERE p.clue_id = ? AND p.number = ? AND (p.fits = 1 OR r.id IS NOT NULL)
        ORDER BY p.crawl_id DESC, r.place, r.id""",
        (place.clue_id, place.number),
    )
    items = [
        Item(key, version, bool(gone), shaped(columns, fields))
        for _, _, key, version, gone, fields in rows
        if key is not None
    ]
    return ResultPage(theme, *place, rows[0][0], rows[0][1], items) if rows else None


def _clues(db: Database, theme: str) -> Iterator[tuple[int, str]]:
    sql = "SELECT id, url, url_id FROM clue WHERE theme = ? AND url_id > ? ORDER BY url_id LIMIT ?"
    after = 0
    while rows := db.query(sql, (theme, after, _CLUES_AT_ONCE)):
        yield from ((clue_id, url) for clue_id, url, _ in rows)
        after = rows[-1][2]


def _page_numbers(db: Database, clue_id: int) -> list[int]:
    sql = "SELECT DISTINCT number FROM theme_page WHERE clue_id = ? ORDER BY number"
    return [number for (number,) in db.query(sql, (clue_id,))]
