"""Find the index on disk, open it, and be its one writer."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import orjson
import platformdirs
from tantivy import Document, Index, IndexWriter, Query, Searcher

from marshal_crawl.errors import StoreError
from marshal_crawl.search.documents import SCHEMA, TOKENIZER
from marshal_crawl.search.query import Matcher
from marshal_crawl.search.words import ANALYZER
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.db.sqlite import Sqlite
from marshal_crawl.store.search.index import Mark, RecordLog

# Another number starts a new index, as any change to the schema or to folding must.
_FORMAT = "tantivy-7"
_MARKS_ID = 0
# How far each log has been read. None is the pages' log.
Marks = dict[RecordLog | None, Mark]


class Commit(NamedTuple):
    searcher: Searcher
    matcher: Matcher
    marks: Marks


class IndexFolder:
    def __init__(self, db: Database) -> None:
        if isinstance(db, Sqlite):
            self.path = db.path.with_name(db.path.name + "-index")
        else:
            name = hashlib.sha256(db.name.encode()).hexdigest()[:16]
            cache = os.environ.get("MARSHAL_INDEXES") or platformdirs.user_cache_dir(
                "marshal-crawl"
            )
            self.path = Path(cache).expanduser() / f"index-{name}"
        self._files = self.path / _FORMAT
        self._meta = str(self._files / "meta.json")
        self._seen: tuple[object, Commit | None] = (None, None)

    def read(self) -> Commit | None:
        """Return the last commit of any process. None if the index is missing or unreadable."""
        try:
            status = os.stat(self._meta)  # noqa: PTH116 (this runs for each query)
            stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
            if stamp != self._seen[0]:
                searcher = self.open().searcher()
                self._seen = (stamp, Commit(searcher, Matcher(searcher), _read_marks(searcher)))
        except (OSError, ValueError):
            return None
        return self._seen[1]

    def marks(self) -> Marks:
        return dict(last.marks) if (last := self.read()) else {}

    def read_note(self, identity: int) -> dict[str, Any]:
        """Return what `write_note` has committed under this id."""
        return _read_note(last.searcher, identity) or {} if (last := self.read()) else {}

    def open(self) -> Index:
        index = Index.open(str(self._files))
        index.config_reader("manual")
        index.register_tokenizer(TOKENIZER, ANALYZER)
        return index

    def start_anew(self) -> None:
        """Make an empty index. The caller holds the lock."""
        self._files.mkdir(exist_ok=True)
        for file in self._files.iterdir():
            # Windows keeps a file that a reader has open.
            with suppress(PermissionError):
                file.unlink()
        Index(SCHEMA, str(self._files), reuse=False)

    @contextmanager
    def locked(self, seconds: float) -> Iterator[None]:
        """Raises filelock.Timeout if another writer keeps it for so long."""
        with self.explaining():
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            with filelock.FileLock(self.path / "writer.lock", seconds):
                yield

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except filelock.Timeout:
            raise
        except (OSError, ValueError) as error:  # tantivy has no error class of its own
            raise StoreError(
                f"The search index {self.path} failed: {error}. If its disk is in order, "
                "`marshal-crawl search --rebuild` makes it anew from the store."
            ) from error


class MemoryIndex(IndexFolder):
    """An index for one command, where the one on disk cannot be opened or brought up to date."""

    def __init__(self, db: Database) -> None:
        super().__init__(db)
        self.index = Index(SCHEMA)
        self.index.register_tokenizer(TOKENIZER, ANALYZER)

    def read(self) -> Commit:
        self.index.reload()
        searcher = self.index.searcher()
        return Commit(searcher, Matcher(searcher), _read_marks(searcher))


def remove(writer: IndexWriter, identity: int) -> None:
    writer.delete_documents_by_term("id", identity)


def write_note(writer: IndexWriter, identity: int, value: object) -> None:
    """Keep a value as a document, so that it and what it describes are committed as one."""
    made = Document()
    made.add_integer("id", identity)
    made.add_bytes("stored", orjson.dumps(value))
    remove(writer, identity)
    writer.add_document(made)


def _read_note(searcher: Searcher, identity: int) -> Any:
    for _, address in searcher.search(Query.term_query(SCHEMA, "id", identity), 1).hits:
        return orjson.loads(searcher.doc(address)["stored"][0])
    return None


def commit(writer: IndexWriter, marks: Marks) -> None:
    entries = [(log and tuple(log), tuple(mark)) for log, mark in marks.items()]
    write_note(writer, _MARKS_ID, entries)
    writer.commit()


def _read_marks(searcher: Searcher) -> Marks:
    entries = _read_note(searcher, _MARKS_ID) or ()
    return {log and RecordLog(*log): Mark(*mark) for log, mark in entries}
