"""Store what a theme's crawl has read, with the answers that its next crawl revalidates."""

from collections import Counter
from collections.abc import Iterable, Sequence

import orjson

from marshal_crawl.model.accounts import masked_headers
from marshal_crawl.model.fetch_result import FetchResult, Header
from marshal_crawl.model.themes.clues import Clue, ClueResult, Finding, finding_of
from marshal_crawl.model.themes.records import Attachment, ThemePage
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.bodies import BodyWriter
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes import clues
from marshal_crawl.store.themes.clues import end_clues
from marshal_crawl.store.themes.holds import standing_of
from marshal_crawl.store.themes.staging import Walk, stage_pages, stage_walks
from marshal_crawl.store.themes.versions import FoundClue, PageRow, add_found_clues, put_in_force

KEPT_HEADERS = (
    *("etag", "last-modified", "date"),
    *("content-type", "content-disposition", "content-location"),
)


def save_answers(
    db: Database, bodies: BodyWriter, answers: Iterable[tuple[int, FetchResult]]
) -> None:
    db.execute_many(
        """INSERT INTO theme_answer (key, headers, body) VALUES (?, ?, ?)
        ON CONFLICT (key) DO UPDATE SET headers = excluded.headers, body = excluded.body""",
        [(key, _headers(answer), bodies.add(answer.body)) for key, answer in answers],
    )


def _headers(answer: FetchResult) -> str:
    headers = masked_headers(answer.headers, has_credentials=True)
    return orjson.dumps([each for each in headers if each[0].lower() in KEPT_HEADERS]).decode()


def stored_headers(db: Database, key: int) -> tuple[list[Header], bytes] | None:
    """With the digest of the body."""
    for headers, body in db.query("SELECT headers, body FROM theme_answer WHERE key = ?", (key,)):
        return [(name, value) for name, value in orjson.loads(headers)], body
    return None


class PageWriter:
    """Pages wait for their round to be judged, unless there is no good round to compare with."""

    def __init__(self, db: Database, theme: Theme, crawl_id: int, renews_clues: bool) -> None:
        self._db = db
        self._theme = theme
        self.crawl_id = crawl_id
        self._renews_clues = renews_clues
        self._stages = standing_of(db, theme.name).has_baseline

    def write(
        self, pages: Sequence[ThemePage], endings: Sequence[tuple[Clue, ClueResult]]
    ) -> Counter[str]:
        """All in one transaction. Returns the counts of `new` and `changed` records and `clues`."""
        db, name = self._db, self._theme.name
        with db.transaction():
            rows = self._rows(pages)
            stage_walks(db, name, self._walks(pages, endings))
            counts = Counter[str]()
            if self._stages:
                stage_pages(db, rows)
            else:
                counts = put_in_force(db, name, self.crawl_id, rows)
            # This very crawl goes on to the clues that a theme gives to itself.
            own = (clue for page in pages for clue in self._clues(page, own=True))
            counts["clues"] += add_found_clues(db, own)
            if self._theme.extraction.paging:
                self._write_marks(pages)
            end_clues(db, self.crawl_id, endings)
        return counts

    def _rows(self, pages: Sequence[ThemePage]) -> list[PageRow]:
        bodies = BodyWriter(self._db)
        files: set[tuple[int, bytes]] = set()

        def stored_file(file: Attachment) -> dict[str, str]:
            digest = bodies.add(file.body)
            assert digest is not None
            files.add((page_key, digest))
            return {"url": file.url, "name": file.name, "digest": digest.hex()}

        rows = []
        for page in pages:
            digest = bodies.add(page.text)
            assert digest is not None
            page_key = key_of(f"{page.clue.id} {page.number} {page.url} {digest!r}")
            place = (page_key, page.clue.id, page.number, page.url, page.real_url)
            fetch = (int(page.fits), page.fetched_at, self.crawl_id)
            as_json = orjson.dumps(page.records, stored_file, orjson.OPT_PASSTHROUGH_DATACLASS)
            found = (self._clues(page, own=False), orjson.loads(as_json))
            rows.append(PageRow(*place, digest, page.encoding, *fetch, *found))
        save_answers(self._db, bodies, (each for page in pages for each in page.answers))
        bodies.write()
        self._db.execute_many(
            "INSERT INTO page_file (page_key, body) VALUES (?, ?) ON CONFLICT DO NOTHING", files
        )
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
