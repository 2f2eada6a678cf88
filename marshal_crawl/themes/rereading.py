"""Extracting a stored page again, with no fetch."""

from collections.abc import Iterable
from typing import Any

from marshal_crawl.extract.extractor import Extractor
from marshal_crawl.model.body import Body
from marshal_crawl.model.records import KeyConflict, keyed, page_identity
from marshal_crawl.model.rules import Rules
from marshal_crawl.model.tables import Row
from marshal_crawl.model.theme import FieldType, Theme
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.database import Database
from marshal_crawl.store.page_rows import FoundClue, PageRow
from marshal_crawl.store.replaying import StoredPage
from marshal_crawl.themes.following import followed, is_short_enough
from marshal_crawl.themes.shown import read_text


class Rereader:
    def __init__(self, db: Database, theme: Theme) -> None:
        self._db = db
        self._theme = theme
        self._extractor = Extractor(theme.extraction)
        self._rules = Rules(theme.options)
        # Why each clue that has such a page does not fit.
        self.misfits: dict[int, str] = {}
        # The clues with an attachment that was never downloaded.
        self.lacking_files: set[int] = set()

    def read(self, page: StoredPage) -> PageRow | None:
        """None if it does not fit."""
        row, theme = page.row, self._theme
        text = Body(read_body(self._db, row.text))
        shown = read_text(self._extractor, row.url, row.real_url, text, row.encoding)
        problem = shown.found.misfit or shown.error
        identity = page_identity(row.url, row.number, theme.extraction.next_click is not None)
        try:
            records = {} if problem else keyed(theme, shown.found.records, identity)
        except KeyConflict as conflict:
            problem = str(conflict)
        if problem:
            self.misfits.setdefault(row.clue_id, f"{row.url}: {problem.rstrip('.')}")
            return None
        records = {key: dict(record) for key, record in records.items()}
        self._attach_files(row, records.values())
        clues = [(name, followed(theme.options, url)) for name, url in shown.found.clues]
        wanted = [
            FoundClue(name, url, page.home, False)
            for name, url in clues
            if self._rules.follows(url) and is_short_enough(url)
        ]
        return row._replace(fits=1, clues=wanted, records=records)

    def _attach_files(self, page: PageRow, records: Iterable[Row]) -> None:
        fields = [each for each in self._theme.extraction.fields if each.type is FieldType.FILE]
        if not fields:
            return
        values = (value for record in page.records.values() for value in record.values())
        stored = {f["url"]: f for value in values for f in _listed(value) if isinstance(f, dict)}
        for record in records:
            for field in fields:
                urls = _listed(record[field.name])
                found = [stored[url] for url in urls if url in stored]
                record[field.name] = found if field.many else next(iter(found), None)
                if len(found) < len(urls):
                    self.lacking_files.add(page.clue_id)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
