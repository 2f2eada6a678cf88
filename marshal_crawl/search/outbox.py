"""The result files that a server lacks, as zips of bounded size."""

from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from marshal_crawl.export.result_xml import result_name, result_xml
from marshal_crawl.model.limits import MB, limits
from marshal_crawl.store.database import Database
from marshal_crawl.store.deliveries import unsent
from marshal_crawl.store.result_pages import ResultPage, read_result_page
from marshal_crawl.store.themes import stored_theme, stored_theme_names

# A zip is closed by the file that takes it past this size, expanded.
_BATCH_BYTES = 4 * MB


class Parcel(NamedTuple):
    zip: bytes
    files: int
    # How far into the change log it and the parcels before it go.
    sequence: int


class Outbox:
    def __init__(self, theme: str, sequence: int) -> None:
        self._theme = theme
        self._sequence = sequence
        self._room = 0
        # A file holds all records of its page, also those that the log has yet to come to.
        self._packed_versions: dict[str, int] = {}

    def next_parcel(self, db: Database) -> Parcel:
        """It has no files when there are none left."""
        buffer, files = BytesIO(), 0
        self._room = min(_BATCH_BYTES, (limits().upload_bytes + 1) // 2)
        with ZipFile(buffer, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for page in self._pages(db):
                archive.writestr(result_name(page), xml := result_xml(page))
                files += 1
                self._room -= len(xml)
        return Parcel(buffer.getvalue(), files, self._sequence)

    def _pages(self, db: Database) -> Iterator[ResultPage]:
        if self._theme not in stored_theme_names(db):
            return
        columns = stored_theme(db, self._theme).table.columns[:-1]
        packed, places = self._packed_versions, set()
        while entries := unsent(db, self._theme, self._sequence):
            for sequence, key, version, place in entries:
                if packed.pop(key, 0) >= version:
                    self._sequence = sequence
                    continue
                # A zip has each name once, even if a crawl has changed the page meanwhile.
                if place in places or self._room <= 0:
                    return
                page = read_result_page(db, self._theme, columns, place)
                versions = {item.key: item.version for item in page.items} if page else {}
                # Or it has moved the record to another page: look again.
                if page is None or versions.pop(key, None) is None:
                    break
                packed.update(versions)
                places.add(place)
                self._sequence = sequence
                yield page
