"""Store what a theme's crawl has read, with the answers that its next crawl revalidates."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import orjson

from marshal_crawl.model.accounts import masked_headers
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Header
from marshal_crawl.model.themes.clues import Clue, ClueResult, Finding, finding_of
from marshal_crawl.model.themes.records import Attachment, ThemePage
from marshal_crawl.model.themes.theme import FieldType, Theme
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.bodies import BodyWriter, digest_of
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes import clues
from marshal_crawl.store.themes.clues import end_clues
from marshal_crawl.store.themes.holds import standing_of
from marshal_crawl.store.themes.staging import Walk, stage_pages, stage_walks
from marshal_crawl.store.themes.tiers import ANY_TIER, merge_full_tiers
from marshal_crawl.store.themes.versions import (
    FoundClue,
    PageRow,
    add_found_clues,
    put_in_force,
    stored_pages,
)

KEPT_HEADERS = (
    *("etag", "last-modified", "date"),
    *("content-type", "content-disposition", "content-location"),
)


def save_answers(
    db: Database, bodies: BodyWriter, answers: Iterable[tuple[int, FetchResult]]
) -> None:
    newest = dict(answers)
    sql = f"SELECT key, id, body FROM theme_answer WHERE {ANY_TIER} AND key IN ({{}})"
    stored = {row[0]: row[1:] for row in db.query_among(sql, (), sorted(newest))}
    bodies.expect([body_id for _, body_id in stored.values()])
    new_ids = db.new_ids("theme_answer", len(newest) - len(stored))
    ids = iter(new_ids)
    db.execute_many(
        """INSERT INTO theme_answer (id, key, body, headers) VALUES (?, ?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET headers = excluded.headers, body = excluded.body""",
        [
            (
                stored[key][0] if key in stored else next(ids),
                key,
                bodies.add(answer.body),
                _headers(answer),
            )
            for key, answer in newest.items()
        ],
    )
    if new_ids:
        merge_full_tiers(db, "theme_answer")


def _headers(answer: FetchResult) -> str:
    headers = masked_headers(answer.headers, has_credentials=True)
    return orjson.dumps([each for each in headers if each[0].lower() in KEPT_HEADERS]).decode()


def stored_headers(db: Database, key: int) -> tuple[list[Header], int] | None:
    """Return the headers of a stored answer, and the id of its body."""
    sql = f"SELECT headers, body FROM theme_answer WHERE {ANY_TIER} AND key = ?"
    for headers, body in db.query(sql, (key,)):
        return [(name, value) for name, value in orjson.loads(headers)], body
    return None


def _key(page: ThemePage) -> int:
    return key_of(f"{page.clue.id} {page.number} {page.url} {digest_of(page.text)!r}")


class PageWriter:
    """Stage pages for their round's judgement, or put them in force if it is the first."""

    def __init__(self, db: Database, theme: Theme, crawl_id: int, renews_clues: bool) -> None:
        self._db = db
        self._theme = theme
        self.crawl_id = crawl_id
        self._renews_clues = renews_clues
        self._has_files = any(each.type is FieldType.FILE for each in theme.extraction.fields)
        self._stages = standing_of(db, theme.name).has_baseline

    def write(
        self, pages: Sequence[ThemePage], endings: Sequence[tuple[Clue, ClueResult]]
    ) -> Counter[str]:
        """Write all in one transaction, and count `new` and `changed` records and `clues`."""
        db, name, keeps_history = self._db, self._theme.name, self._theme.keeps_history
        if not keeps_history:
            pages = [replace(page, text=Body(), answers=[]) for page in pages]
        with db.transaction():
            rows = self._rows(pages)
            stage_walks(db, name, self._walks(pages, endings))
            counts = Counter[str]()
            if self._stages:
                stage_pages(db, rows)
            else:
                counts = put_in_force(db, name, self.crawl_id, rows, logs=keeps_history)
            # This very crawl goes on to the clues that a theme gives to itself.
            own = (clue for page in pages for clue in self._clues(page, own=True))
            counts["clues"] += add_found_clues(db, own)
            if self._theme.extraction.paging:
                self._write_marks(pages)
            end_clues(db, self.crawl_id, endings)
        return counts

    def _rows(self, pages: Sequence[ThemePage]) -> list[PageRow]:
        bodies = BodyWriter(self._db)
        places = [(_key(page), page.clue.id, page.number) for page in pages]
        bodies.expect([text for _, _, text in stored_pages(self._db, places)])
        bodies.look_up(page.text for page in pages)

        def stored_file(file: Attachment) -> dict[str, str]:
            digest = bodies.add_attachment(file.body)
            return {"url": file.url, "name": file.name, "digest": digest.hex()}

        rows = []
        for page, place in zip(pages, places, strict=True):
            text = bodies.add(page.text)
            assert text is not None
            fetch = (int(page.fits), page.fetched_at, self.crawl_id)
            records = page.records
            if self._has_files:
                as_json = orjson.dumps(records, stored_file, orjson.OPT_PASSTHROUGH_DATACLASS)
                records = orjson.loads(as_json)
            found = (self._clues(page, own=False), records)
            rows.append(
                PageRow(*place, page.url, page.real_url, text, page.encoding, *fetch, *found)
            )
        save_answers(self._db, bodies, (each for page in pages for each in page.answers))
        bodies.write()
        return rows

    def _clues(self, page: ThemePage, *, own: bool) -> list[FoundClue]:
        return [
            FoundClue(theme, url, page.clue.home, self._renews_clues)
            for theme, url in page.clues
            if (theme == self._theme.name) is own
        ]

    def _walks(
        self, pages: Sequence[ThemePage], endings: Sequence[tuple[Clue, ClueResult]]
    ) -> list[Walk]:
        is_list = self._theme.extraction.each is not None
        begun = [(page.clue, Finding.OPEN, None, 0) for page in pages if page.number == 0]
        ended = [(c, finding_of(c, e, is_list), e.cut_at, e.left_out) for c, e in endings]
        return [
            Walk(clue.id, self.crawl_id, finding.value, cut, left_out, clue.failures, clue.renewals)
            for clue, finding, cut, left_out in (*begun, *ended)
        ]

    def _write_marks(self, pages: Sequence[ThemePage]) -> None:
        for page in pages:
            if page.number == 0:
                clues.open_walk(self._db, page.clue.id)
            clues.note_marks(self._db, page.clue.id, page.unseen)
