"""A theme's pages in their stored form, and putting them in force."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import orjson

from marshal_crawl.model.tables import Row
from marshal_crawl.store.clues import add_clues
from marshal_crawl.store.database import Database, placeholders
from marshal_crawl.store.publishing import Sighting, publish

PAGE_COLUMNS = "key, clue_id, number, url, real_url, text, encoding, fits, fetched_at, crawl_id"


class FoundClue(NamedTuple):
    theme: str
    url: str
    home: str
    renews: bool


class PageRow(NamedTuple):
    key: int
    clue_id: int
    number: int
    url: str
    real_url: str
    text: bytes
    encoding: str
    fits: int
    fetched_at: int
    crawl_id: int
    clues: Sequence[FoundClue]
    # By their keys. A file is its url, name and digest.
    records: dict[str, Row]


def put_in_force(db: Database, theme: str, crawl_id: int, pages: Sequence[PageRow]) -> Counter[str]:
    """Inside a transaction. Returns the counts of `new` and `changed` records and of `clues`."""
    ids = db.new_ids("theme_page", len(pages))
    db.execute_many(
        f"""INSERT INTO theme_page (id, {PAGE_COLUMNS}) VALUES ({placeholders(11)})
        ON CONFLICT (key) DO UPDATE SET real_url = excluded.real_url, fits = excluded.fits,
            fetched_at = excluded.fetched_at, crawl_id = excluded.crawl_id""",
        ((page_id, *page[:-2]) for page_id, page in zip(ids, pages, strict=True)),
    )
    db.execute_many(
        """INSERT INTO showing (theme, key, clue_id, crawl_id) VALUES (?, ?, ?, ?)
        ON CONFLICT (theme, key, clue_id)
        DO UPDATE SET crawl_id = excluded.crawl_id, is_absent = 0""",
        ((theme, key, page.clue_id, page.crawl_id) for page in pages for key in page.records),
    )
    sightings = [
        Sighting(key, orjson.dumps(record).decode(), page.url, page.key, page.fetched_at)
        for page in pages
        for key, record in page.records.items()
    ]
    counts = publish(db, theme, crawl_id, sightings)
    counts["clues"] = add_found_clues(db, (clue for page in pages for clue in page.clues))
    return counts


def add_found_clues(db: Database, clues: Iterable[FoundClue]) -> int:
    homes: dict[tuple[str, bool], dict[str, str]] = defaultdict(dict)
    for theme, url, home, renews in clues:
        homes[theme, renews].setdefault(url, home)
    return sum(
        add_clues(db, theme, found, renew=renews) for (theme, renews), found in homes.items()
    )
