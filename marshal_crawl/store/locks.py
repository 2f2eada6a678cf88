"""Locks for a store in a file: the system's own, so that they die with their owner."""

import hashlib
from pathlib import Path

import filelock

from marshal_crawl.errors import StoreError
from marshal_crawl.store.database import Lock


class FileLock(Lock):
    def __init__(self, store: Path, name: str) -> None:
        folder = store.with_name(store.name + "-locks")
        self._path = folder / hashlib.sha256(name.encode()).hexdigest()[:32]
        self._lock = filelock.FileLock(self._path, thread_local=False)

    def try_acquire(self) -> bool:
        try:
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            return False
        except OSError as error:
            raise StoreError(f"Cannot lock {self._path}: {error.strerror}.") from error
        return True

    def release(self) -> None:
        self._lock.release()
