"""Storing what a theme's crawl has read."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import orjson

from marshal_crawl.model.clues import Clue, ClueState, Ending
from marshal_crawl.model.records import Attachment, ThemePage
from marshal_crawl.model.theme import Theme
from marshal_crawl.model.urls import key_of
from marshal_crawl.store import seen
from marshal_crawl.store.bodies import BodyWriter
from marshal_crawl.store.clues import add_clues
from marshal_crawl.store.database import Database, placeholders
from marshal_crawl.store.due import end_clues
from marshal_crawl.store.publishing import Sighting, publish


class PageWriter:
    def __init__(self, db: Database, theme: Theme, crawl_id: int, renews_clues: bool) -> None:
        self._db = db
        self._theme = theme
        self._crawl_id = crawl_id
        self._renews_clues = renews_clues

    def write(
        self, pages: Sequence[ThemePage], endings: Sequence[tuple[Clue, Ending]]
    ) -> Counter[str]:
        """All in one transaction. Returns the counts of `new` and `changed` records and `clues`."""
        db = self._db
        with db.transaction():
            counts = publish(db, self._theme, self._crawl_id, self._write_pages(pages))
            counts["clues"] = self._write_clues(pages)
            if self._theme.extraction.paging:
                self._write_walks(pages, endings)
            end_clues(db, self._crawl_id, endings)
        return counts

    def _write_pages(self, pages: Sequence[ThemePage]) -> list[Sighting]:
        bodies = BodyWriter(self._db)
        files: set[tuple[int, bytes]] = set()

        def stored_file(file: Attachment) -> dict[str, str]:
            digest = bodies.add(file.body)
            assert digest is not None
            files.add((page_key, digest))
            return {"url": file.url, "name": file.name, "digest": digest.hex()}

        rows, sightings = [], []
        for page_id, page in zip(self._db.new_ids("theme_page", len(pages)), pages, strict=True):
            digest = bodies.add(page.text)
            page_key = key_of(f"{page.clue.id} {page.number} {page.url} {digest!r}")
            place = (page_id, page_key, page.clue.id, page.number, page.url, page.real_url)
            fetch = (int(page.fits), page.fetched_at, self._crawl_id)
            rows.append((*place, digest, page.encoding, *fetch))
            for key, record in page.records.items():
                fields = orjson.dumps(record, stored_file, orjson.OPT_PASSTHROUGH_DATACLASS)
                sightings.append(
                    Sighting(key, fields.decode(), page.url, page_key, page.fetched_at)
                )
        bodies.write()
        self._db.execute_many(
            "INSERT INTO page_file (page_key, body) VALUES (?, ?) ON CONFLICT DO NOTHING", files
        )
        self._db.execute_many(
            f"""INSERT INTO theme_page (
                id, key, clue_id, number, url, real_url, text, encoding, fits, fetched_at, crawl_id
            ) VALUES ({placeholders(11)})
            ON CONFLICT (key) DO UPDATE SET real_url = excluded.real_url, fits = excluded.fits,
                fetched_at = excluded.fetched_at, crawl_id = excluded.crawl_id""",
            rows,
        )
        return sightings

    def _write_clues(self, pages: Sequence[ThemePage]) -> int:
        homes: dict[str, dict[str, str]] = defaultdict(dict)
        for page in pages:
            for theme, url in page.clues:
                homes[theme].setdefault(url, page.clue.home)
        return sum(
            add_clues(self._db, theme, found, renew=self._renews_clues)
            for theme, found in homes.items()
        )

    def _write_walks(
        self, pages: Sequence[ThemePage], endings: Sequence[tuple[Clue, Ending]]
    ) -> None:
        for page in pages:
            if page.number == 0:
                seen.open_walk(self._db, page.clue.id)
            seen.note_marks(self._db, page.clue.id, page.unseen)
        for clue, ending in endings:
            if ending.state is ClueState.EXTRACTED:
                seen.finish_walk(self._db, clue.id, ending.cut_at)
