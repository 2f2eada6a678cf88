"""Copying SQLite's write-ahead log into the file on another core, while a crawl goes on.

SQLite's own checkpoint still comes when the log is full, and then finds little left to do.
"""

import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path
from time import monotonic

_COMMITS_BETWEEN = 3
_SECONDS_BETWEEN = 0.1


class Checkpointer:
    def __init__(self, path: Path) -> None:
        self._address = f"{path.as_uri()}?mode=rw"
        self._commits = 0
        self._not_before = 0.0
        self._thread: threading.Thread | None = None

    def after_commit(self) -> None:
        self._commits += 1
        if self._commits < _COMMITS_BETWEEN or monotonic() < self._not_before:
            return
        if self._thread is None or not self._thread.is_alive():
            self._commits, self._not_before = 0, monotonic() + _SECONDS_BETWEEN
            self._thread = threading.Thread(target=self._checkpoint, daemon=True)
            self._thread.start()

    def wait(self) -> None:
        if self._thread is not None:
            self._thread.join()

    def _checkpoint(self) -> None:
        # The log keeps everything, and the writer meets and reports any lasting trouble.
        with suppress(sqlite3.Error), closing(sqlite3.connect(self._address, uri=True)) as db:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)")
